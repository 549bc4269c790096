package lambdaenv

import (
	eventjson "encoding/json"

	"github.com/aws/aws-lambda-go/events"
	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/access/apikey"
)

// primeJSON has the JSON packages inspect the types that most requests use. They would
// otherwise do so during the first request, where no wait for the network hides it.
func primeJSON() {
	_ = eventjson.Unmarshal([]byte(`{}`), &events.APIGatewayV2HTTPRequest{})
	_, _ = eventjson.Marshal(events.APIGatewayV2HTTPResponse{})
	for _, value := range []any{apikey.Key{}, accountstate.State{}, line{}} {
		_, _ = json.Marshal(value)
	}
}
