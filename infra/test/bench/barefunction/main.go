// Command barefunction is the least that a function on DynamoDB does: it makes a
// client, and reads one item for each event.
package main

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

func main() {
	settings, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	client := dynamodb.NewFromConfig(settings)
	lambda.Start(func(ctx context.Context, event events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
		key := &types.AttributeValueMemberS{Value: event.RawPath}
		_, err := client.GetItem(ctx, &dynamodb.GetItemInput{
			TableName: new(os.Getenv("LOCKSTEP_TABLE")), Key: map[string]types.AttributeValue{"pk": key, "sk": key}, ConsistentRead: new(true),
		})
		return events.APIGatewayV2HTTPResponse{StatusCode: http.StatusOK}, err
	})
}
