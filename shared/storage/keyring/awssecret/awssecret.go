// Package awssecret keeps a keyring in AWS Secrets Manager.
package awssecret

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
)

const (
	currentStage = "AWSCURRENT"
	draftStage   = "LOCKSTEP_DRAFT"
)

// Secret is a keyring held as a secret's string.
type Secret struct {
	Client *secretsmanager.Client
	// ID is the secret's name or ARN.
	ID string
}

// Read is a keyring.Source.
func (s Secret) Read(ctx context.Context) ([]byte, error) {
	value, err := s.get(ctx)
	if err != nil {
		return nil, err
	}
	return []byte(aws.ToString(value.SecretString)), nil
}

// Edit writes a new version, and makes it current only if the version that it
// read still is. Reads may lag, and a blind write could then drop a key.
func (s Secret) Edit(ctx context.Context, edit func(text []byte) ([]byte, error)) error {
	read, err := s.get(ctx)
	if err != nil {
		return err
	}
	text, err := edit([]byte(aws.ToString(read.SecretString)))
	if err != nil {
		return err
	}
	draft, err := s.Client.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{
		SecretId: &s.ID, SecretString: aws.String(string(text)), VersionStages: []string{draftStage},
	})
	if err != nil {
		return fmt.Errorf("write the keyring's secret: %w", err)
	}
	_, err = s.Client.UpdateSecretVersionStage(ctx, &secretsmanager.UpdateSecretVersionStageInput{
		SecretId: &s.ID, VersionStage: aws.String(currentStage),
		RemoveFromVersionId: read.VersionId, MoveToVersionId: draft.VersionId,
	})
	if err != nil {
		return fmt.Errorf("make the keyring's new version current: %w", err)
	}
	return nil
}

func (s Secret) get(ctx context.Context) (*secretsmanager.GetSecretValueOutput, error) {
	value, err := s.Client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &s.ID})
	if err != nil {
		return nil, fmt.Errorf("read the keyring's secret: %w", err)
	}
	return value, nil
}
