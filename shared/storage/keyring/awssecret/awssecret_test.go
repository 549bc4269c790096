package awssecret_test

import (
	"crypto/rand"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/storage/keyring/awssecret"
)

func TestAnEditNeverDropsAnother(t *testing.T) {
	secret := awssecret.Secret{Client: secretsmanager.NewFromConfig(testenv.AWS(t).Config()), ID: rand.Text()}
	if _, err := secret.Client.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: &secret.ID, SecretString: new("a")}); err != nil {
		t.Fatal(err)
	}
	appending := func(letter byte) func([]byte) ([]byte, error) {
		return func(text []byte) ([]byte, error) { return append(text, letter), nil }
	}

	err := secret.Edit(t.Context(), func(text []byte) ([]byte, error) {
		if err := secret.Edit(t.Context(), appending('b')); err != nil {
			t.Fatal(err)
		}
		return append(text, 'x'), nil
	})
	if err == nil {
		t.Error("an edit of a replaced version went through")
	}
	if err := secret.Edit(t.Context(), appending('c')); err != nil {
		t.Fatal(err)
	}
	if text, err := secret.Read(t.Context()); string(text) != "abc" {
		t.Errorf("got %q, %v; want abc", text, err)
	}
}
