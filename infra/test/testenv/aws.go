package testenv

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go/middleware"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/platform/awsconfig"
	"github.com/lockstep/lockstep/shared/storage/store/dynamo"
)

const (
	awsRegion = "us-east-1"
	awsDummy  = "test"
)

var sharedAWS Shared[*AWSServer]

// AWSServer is MiniStack, a stand-in for DynamoDB, SQS and other AWS services.
type AWSServer struct {
	*Process
	// Endpoint is the URL of every service.
	Endpoint string

	apiOptions []func(*middleware.Stack) error
}

// AWS returns the stand-in that the tests of a binary share.
func AWS(t testing.TB) *AWSServer {
	t.Helper()
	Require(t, "MiniStack")
	return sharedAWS.Get(t, func(t testing.TB) *AWSServer { return StartAWS(t) })
}

// StartAWS starts a stand-in for one test, with further NAME=value settings.
func StartAWS(t testing.TB, env ...string) *AWSServer {
	t.Helper()
	Require(t, "MiniStack")
	port := FreePort(t)
	return &AWSServer{
		Endpoint: "http://127.0.0.1:" + strconv.Itoa(port),
		Process: Start(t, Command{
			Path: Program(t, "ministack", filepath.Join(Tools(t), "ministack", "bin")),
			// Without these it listens on every interface, and on further ports.
			Env: append([]string{
				"BIND_HOST=127.0.0.1", "MINISTACK_HOST=127.0.0.1", "GATEWAY_PORT=" + strconv.Itoa(port),
				"SFTP_ENABLED=0", "IOT_MTLS_ENABLED=0", "AWS_EC2_METADATA_DISABLED=true", "LOG_LEVEL=WARNING",
			}, env...),
			Ready: Listening(port),
		}),
	}
}

// Config is for clients in the test itself. It reads nothing from the environment.
func (s *AWSServer) Config() aws.Config {
	config := awsconfig.Local(s.Endpoint)
	config.APIOptions = append(config.APIOptions, s.apiOptions...)
	return config
}

// With returns a view of the stand-in whose clients run further middleware.
func (s *AWSServer) With(options ...func(*middleware.Stack) error) *AWSServer {
	view := *s
	view.apiOptions = slices.Concat(s.apiOptions, options)
	return &view
}

// Env points the AWS clients of another process at the stand-in, and nowhere else.
func (s *AWSServer) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.Endpoint, "AWS_ENDPOINT_URL_DYNAMODB=" + s.Endpoint, "AWS_ENDPOINT_URL_SQS=" + s.Endpoint,
		"AWS_REGION=" + awsRegion, "AWS_DEFAULT_REGION=" + awsRegion,
		"AWS_ACCESS_KEY_ID=" + awsDummy, "AWS_SECRET_ACCESS_KEY=" + awsDummy, "AWS_SESSION_TOKEN=",
		"AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null", "AWS_EC2_METADATA_DISABLED=true",
	}
}

// DynamoDB returns a new client.
func (s *AWSServer) DynamoDB(options ...func(*dynamodb.Options)) *dynamodb.Client {
	return dynamodb.NewFromConfig(s.Config(), options...)
}

// SQS returns a new client.
func (s *AWSServer) SQS(options ...func(*sqs.Options)) *sqs.Client {
	return sqs.NewFromConfig(s.Config(), options...)
}

// Table creates an empty table for dynamo.New and returns its name. Time to
// live stays off, so that a test on a simulated clock keeps its records.
func (s *AWSServer) Table(t testing.TB) string {
	t.Helper()
	name := "test-" + rand.Text()
	_, err := s.DynamoDB().CreateTable(t.Context(), dynamo.TableDefinition(name))
	require.NoError(t, err)
	return name
}

// Queues creates a queue and its dead-letter queue, which takes a message after
// maxReceives, and returns their URLs.
func (s *AWSServer) Queues(t testing.TB, maxReceives int) (queue, deadLetters string) {
	t.Helper()
	client, name := s.SQS(), "test-"+rand.Text()
	dead, err := client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: aws.String(name + "-dead")})
	require.NoError(t, err)
	about, err := client.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{
		QueueUrl: dead.QueueUrl, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameQueueArn},
	})
	require.NoError(t, err)
	policy := fmt.Sprintf(`{"deadLetterTargetArn": %q, "maxReceiveCount": %d}`, about.Attributes["QueueArn"], maxReceives)
	main, err := client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: map[string]string{"RedrivePolicy": policy}})
	require.NoError(t, err)
	return *main.QueueUrl, *dead.QueueUrl
}
