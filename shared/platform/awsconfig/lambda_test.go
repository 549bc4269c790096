package awsconfig_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/platform/awsconfig"
	"github.com/lockstep/lockstep/shared/platform/awsconfig/profile"
)

// The clients here make no call.
func TestAFunctionReadsItsEnvironmentAsTheSDKDoes(t *testing.T) {
	for name, variables := range map[string]map[string]string{
		"an empty endpoint, as the template sets": {"AWS_ENDPOINT_URL_SECRETS_MANAGER": ""},
		"the service's endpoint":                  {"AWS_ENDPOINT_URL_SECRETS_MANAGER": "http://127.0.0.1:2"},
		"only the service's endpoint":             {"AWS_ENDPOINT_URL_SECRETS_MANAGER": "http://127.0.0.1:2", "AWS_ENDPOINT_URL": ""},
		"FIPS":                                    {"AWS_USE_FIPS_ENDPOINT": "true"},
		"dual stack":                              {"AWS_USE_DUALSTACK_ENDPOINT": "TRUE"},
	} {
		t.Run(name, func(t *testing.T) {
			setEnvironment(t, "http://127.0.0.1:1")
			for name, value := range variables {
				t.Setenv(name, value)
			}
			chosen := func(settings aws.Config) []any {
				o := secretsmanager.NewFromConfig(settings).Options()
				c, err := o.Credentials.Retrieve(t.Context())
				require.NoError(t, err)
				return []any{o.Region, o.BaseEndpoint, o.EndpointOptions, o.Retryer.MaxAttempts(), c.AccessKeyID, c.SecretAccessKey, c.SessionToken}
			}
			want, err := profile.Load(t.Context())
			require.NoError(t, err)
			require.Equal(t, chosen(want), chosen(awsconfig.Lambda()))
		})
	}
}
