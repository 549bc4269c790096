package awsconfig

import (
	"context"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go/middleware"
)

// Lambda is for a function, which has its region and its role's credentials in the environment for
// as long as it runs. Of the SDK's other variables it reads those that choose endpoints.
func Lambda() aws.Config {
	settings := aws.Config{
		Region: os.Getenv("AWS_REGION"),
		Credentials: credentials.NewStaticCredentialsProvider(
			os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN")),
		ConfigSources: []any{endpoints{}},
		APIOptions:    []func(*middleware.Stack) error{KeepQuickReplies},
	}
	if url := os.Getenv("AWS_ENDPOINT_URL"); url != "" {
		settings.BaseEndpoint = &url
	}
	return settings
}

// endpoints has the methods that a client looks for among its ConfigSources.
type endpoints struct{}

func (endpoints) GetServiceBaseEndpoint(_ context.Context, service string) (url string, found bool, err error) {
	url = os.Getenv("AWS_ENDPOINT_URL_" + strings.ToUpper(strings.ReplaceAll(service, " ", "_")))
	return url, url != "", nil
}

// A client takes a state only if it is found.
func (endpoints) GetUseFIPSEndpoint(context.Context) (state aws.FIPSEndpointState, found bool, err error) {
	return aws.FIPSEndpointStateEnabled, strings.EqualFold(os.Getenv("AWS_USE_FIPS_ENDPOINT"), "true"), nil
}

func (endpoints) GetUseDualStackEndpoint(context.Context) (state aws.DualStackEndpointState, found bool, err error) {
	return aws.DualStackEndpointStateEnabled, strings.EqualFold(os.Getenv("AWS_USE_DUALSTACK_ENDPOINT"), "true"), nil
}
