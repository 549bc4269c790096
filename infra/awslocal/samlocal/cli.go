package samlocal

import (
	"context"
	"os"
	"os/exec"
	"time"

	"github.com/lockstep/lockstep/infra/awslocal/emulator"
)

const (
	// EnvFile holds the functions' variables. Its path is from the top of the repository.
	EnvFile = "infra/sam-local.env.json"

	// These three are set in infra/compose.yaml.
	DynamoDBURL  = "http://127.0.0.1:8000"
	MiniStackURL = "http://127.0.0.1:4566"
	Network      = "lockstep"
)

// Command returns the command for one of `sam local`'s servers, which lasts until ctx ends.
func Command(ctx context.Context, sam, server, port, template string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, sam, "local", server, "--host", "127.0.0.1", "--port", port,
		"--template", template, "--env-vars", EnvFile, "--docker-network", Network, "--warm-containers", "LAZY", "--region", "us-east-1")
	// SAM hands the shell's credentials to the containers, so it gets dummy ones.
	cmd.Env = append(os.Environ(), "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_SESSION_TOKEN=",
		"AWS_EC2_METADATA_DISABLED=true", "SAM_CLI_TELEMETRY=0")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// One interrupt makes it remove its containers, and a second would cut that short.
	emulator.Supervise(cmd)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 30 * time.Second
	return cmd
}
