// Package profile finds the AWS settings of a server or a command. It is a package of its own because
// it links the SDK's clients for STS and single sign-on, which would slow each function's start.
package profile

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/lockstep/lockstep/shared/platform/awsconfig"
)

// Load reads the SDK's usual environment variables and files.
func Load(ctx context.Context) (aws.Config, error) {
	settings, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return settings, fmt.Errorf("read the AWS settings: %w", err)
	}
	settings.APIOptions = append(settings.APIOptions, awsconfig.KeepQuickReplies)
	return settings, nil
}
