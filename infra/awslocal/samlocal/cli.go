package samlocal

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/lockstep/lockstep/infra/awslocal"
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
	awslocal.Supervise(cmd)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 30 * time.Second
	return cmd
}

// WriteTemplate saves template.yaml in the folder of the built functions, changed
// to run those. They suit this machine's processor; `sam build` makes arm64,
// which Docker on x86 could only emulate.
func WriteTemplate(template *awslocal.Template, functions string) (file string, err error) {
	architecture := "x86_64"
	if runtime.GOARCH == "arm64" {
		architecture = "arm64"
	}
	err = template.Set([]string{architecture}, "Globals", "Function", "Architectures")
	for _, function := range template.Functions {
		err = errors.Join(err,
			template.Set(function.Name, "Resources", function.ID, "Properties", "CodeUri"),
			template.Set(struct{}{}, "Resources", function.ID, "Metadata"),
		)
	}
	if err != nil {
		return "", err
	}
	text, err := template.Text()
	if err != nil {
		return "", err
	}
	file = filepath.Join(functions, "template.yaml")
	return file, os.WriteFile(file, text, 0o644)
}
