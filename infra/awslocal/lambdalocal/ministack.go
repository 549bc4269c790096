package lambdalocal

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const pollPause = 100 * time.Millisecond

// controlPlane is MiniStack's endpoint for the few calls that deploy a stack.
// They are plain HTTP, since MiniStack checks no signature, and the three SDK
// clients for them would be larger than the rest of the project's together.
type controlPlane string

// createStack deploys a template by change set, as `sam deploy` does, and returns its outputs.
func (c controlPlane) createStack(ctx context.Context, template []byte, parameters map[string]string) (map[string]string, error) {
	create := url.Values{"ChangeSetType": {"CREATE"}, "TemplateBody": {string(template)}, "Capabilities.member.1": {"CAPABILITY_IAM"}}
	count := 0
	for key, value := range parameters {
		count++
		create.Set(fmt.Sprintf("Parameters.member.%d.ParameterKey", count), key)
		create.Set(fmt.Sprintf("Parameters.member.%d.ParameterValue", count), value)
	}
	if _, err := c.cloudFormation(ctx, "CreateChangeSet", create); err != nil {
		return nil, err
	}
	if _, err := c.cloudFormation(ctx, "ExecuteChangeSet", url.Values{}); err != nil {
		return nil, err
	}
	for ; ; time.Sleep(pollPause) {
		text, err := c.cloudFormation(ctx, "DescribeStacks", url.Values{})
		if err != nil {
			return nil, err
		}
		var answer struct {
			Stack struct {
				StackStatus, StackStatusReason string
				Outputs                        []struct{ OutputKey, OutputValue string } `xml:"Outputs>member"`
			} `xml:"DescribeStacksResult>Stacks>member"`
		}
		if err := xml.Unmarshal(text, &answer); err != nil {
			return nil, err
		}
		switch stack := answer.Stack; {
		case stack.StackStatus == "CREATE_COMPLETE":
			outputs := map[string]string{}
			for _, output := range stack.Outputs {
				outputs[output.OutputKey] = output.OutputValue
			}
			return outputs, nil
		case !strings.HasSuffix(stack.StackStatus, "_IN_PROGRESS"):
			return nil, fmt.Errorf("the stack is %s: %s", stack.StackStatus, stack.StackStatusReason)
		}
	}
}

func (c controlPlane) cloudFormation(ctx context.Context, action string, form url.Values) ([]byte, error) {
	form.Set("Action", action)
	form.Set("Version", "2010-05-15")
	form.Set("StackName", StackName)
	form.Set("ChangeSetName", "first")
	return c.send(ctx, "cloudformation", http.MethodPost, "/", "application/x-www-form-urlencoded", []byte(form.Encode()))
}

// functionConfiguration is a deployed function's settings.
type functionConfiguration struct {
	FunctionArn string
	Timeout     int
	Environment struct{ Variables map[string]string }
}

func (c controlPlane) function(ctx context.Context, name string) (functionConfiguration, error) {
	var configuration functionConfiguration
	text, err := c.send(ctx, "lambda", http.MethodGet, "/2015-03-31/functions/"+name+"/configuration", "application/json", nil)
	if err == nil {
		err = json.Unmarshal(text, &configuration)
	}
	return configuration, err
}

func (c controlPlane) addRoute(ctx context.Context, apiID, routeKey, functionARN string) error {
	integration := fmt.Appendf(nil, `{"integrationType": "AWS_PROXY", "payloadFormatVersion": "2.0", "integrationUri": %q}`, functionARN)
	text, err := c.send(ctx, "apigateway", http.MethodPost, "/v2/apis/"+apiID+"/integrations", "application/json", integration)
	if err != nil {
		return err
	}
	var created struct{ IntegrationID string }
	if err := json.Unmarshal(text, &created); err != nil {
		return err
	}
	route := fmt.Appendf(nil, `{"routeKey": %q, "target": "integrations/%s"}`, routeKey, created.IntegrationID)
	_, err = c.send(ctx, "apigateway", http.MethodPost, "/v2/apis/"+apiID+"/routes", "application/json", route)
	return err
}

func (c controlPlane) send(ctx context.Context, service, method, path, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, string(c)+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	// MiniStack finds the service and region in the credential's scope.
	request.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/20260101/%s/%s/aws4_request, SignedHeaders=host, Signature=0", dummyCredential, region, service))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("MiniStack's %s answered %s: %s", service, response.Status, answer)
	}
	return answer, err
}
