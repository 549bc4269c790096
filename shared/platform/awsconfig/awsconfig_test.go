package awsconfig_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lockstep/lockstep/shared/platform/awsconfig"
	"github.com/lockstep/lockstep/shared/platform/awsconfig/profile"
)

func setEnvironment(t *testing.T, url string) {
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_DYNAMODB": url, "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "",
		"AWS_ACCESS_KEY_ID": "test-id", "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_SESSION_TOKEN": "test-token",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
}

func TestARequestsBodyEndsCleanlyAfterItsReply(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	defer server.Close()
	setEnvironment(t, server.URL)
	loaded, err := profile.Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for name, settings := range map[string]aws.Config{"a server": loaded, "a function": awsconfig.Lambda()} {
		var body io.Reader
		settings.HTTPClient = smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
			body = r.Body
			return server.Client().Do(r)
		})
		if _, err := dynamodb.NewFromConfig(settings).ListTables(t.Context(), &dynamodb.ListTablesInput{}); err != nil {
			t.Fatal(err)
		}
		// net/http does this after it has sent the body, however late that is.
		if _, err := io.Copy(io.Discard, body); err != nil {
			t.Errorf("the connection of %s would have been closed: %v", name, err)
		}
	}
}
