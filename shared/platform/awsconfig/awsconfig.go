// Package awsconfig gives every AWS client of Lockstep the same settings.
package awsconfig

import (
	"context"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Local is for an emulator at url. It reads nothing from the environment.
func Local(url string) aws.Config {
	return aws.Config{
		Region: "us-east-1", BaseEndpoint: &url, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
		APIOptions: []func(*middleware.Stack) error{KeepQuickReplies},
	}
}

// KeepQuickReplies works around a race in the SDK, which closes a request's body
// once the reply begins. If net/http looks for the body's end after that, the
// SDK's WriteTo calls io.EOF an error, and the connection is closed under the
// reply. A body without WriteTo ends cleanly.
func KeepQuickReplies(stack *middleware.Stack) error {
	return stack.Build.Add(middleware.BuildMiddlewareFunc("KeepQuickReplies", hideWriteTo), middleware.After)
}

func hideWriteTo(ctx context.Context, in middleware.BuildInput, next middleware.BuildHandler) (out middleware.BuildOutput, metadata middleware.Metadata, err error) {
	if request, ok := in.Request.(*smithyhttp.Request); ok {
		if body, ok := request.GetStream().(io.ReadSeeker); ok {
			if in.Request, err = request.SetStream(struct{ io.ReadSeeker }{body}); err != nil {
				return out, metadata, err
			}
		}
	}
	return next.HandleBuild(ctx, in)
}
