package awslocal

import (
	"context"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// Table is the call that creates the template's table under a name.
func (t *Template) Table(name string) (*dynamodb.CreateTableInput, error) {
	table := &dynamodb.CreateTableInput{TableName: &name}
	return table, t.Decode(table, "Resources", "Table", "Properties")
}

// SetTimeToLive gives a table the template's setting, which is no part of creating it.
func (t *Template) SetTimeToLive(ctx context.Context, client *dynamodb.Client, table string) error {
	input := &dynamodb.UpdateTimeToLiveInput{TableName: &table}
	if err := t.Decode(input, "Resources", "Table", "Properties"); err != nil {
		return err
	}
	_, err := client.UpdateTimeToLive(ctx, input)
	return err
}

// ConfigureQueues gives the queues at two URLs the template's timeouts and redrive policy.
func (t *Template) ConfigureQueues(ctx context.Context, client *sqs.Client, queue, deadLetters string) error {
	about, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &deadLetters, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameQueueArn},
	})
	if err != nil {
		return err
	}
	for id, url := range map[string]string{"SyncQueue": queue, "DeadLetterQueue": deadLetters} {
		var definition struct {
			VisibilityTimeout, MessageRetentionPeriod int
			RedrivePolicy                             *struct{ MaxReceiveCount int }
		}
		if err := t.Decode(&definition, "Resources", id, "Properties"); err != nil {
			return err
		}
		attributes := map[string]string{"MessageRetentionPeriod": strconv.Itoa(definition.MessageRetentionPeriod)}
		if definition.VisibilityTimeout > 0 {
			attributes["VisibilityTimeout"] = strconv.Itoa(definition.VisibilityTimeout)
		}
		if policy := definition.RedrivePolicy; policy != nil {
			attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn": %q, "maxReceiveCount": %d}`, about.Attributes["QueueArn"], policy.MaxReceiveCount)
		}
		if _, err := client.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: aws.String(url), Attributes: attributes}); err != nil {
			return err
		}
	}
	return nil
}
