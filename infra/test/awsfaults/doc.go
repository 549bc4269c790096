// Package awsfaults holds only tests. They run the real rules on DynamoDB and SQS
// (MiniStack), while SDK middleware raises the faults that AWS does and that no
// stand-in would. No fault may double an effect or cause a wrong refusal.
package awsfaults
