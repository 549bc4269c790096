package lambdalocal

import (
	"path/filepath"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/infra/awslocal/emulator"
)

// newPool runs a function with the settings that it was deployed with. It
// inherits nothing, so no real credential or endpoint can reach it.
func newPool(options Options, name string, deployed functionConfiguration) *emulator.Pool {
	var env []string
	for key, value := range deployed.Environment.Variables {
		env = append(env, key+"="+value)
	}
	endpoint := options.MiniStack
	if options.Endpoint != nil {
		endpoint = options.Endpoint(name)
	}
	env = append(env,
		"AWS_ENDPOINT_URL_DYNAMODB="+endpoint, "AWS_ENDPOINT_URL_SQS="+endpoint, "AWS_ENDPOINT_URL_SECRETS_MANAGER="+endpoint,
		"AWS_REGION="+region, "AWS_ACCESS_KEY_ID="+dummyCredential, "AWS_SECRET_ACCESS_KEY="+dummyCredential,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null",
		"LOCKSTEP_ALLOW_LOCAL_TARGETS="+strconv.FormatBool(options.AllowLocalTargets),
	)
	return emulator.NewPool(emulator.Function{
		Emulator:  options.Emulator,
		Bootstrap: filepath.Join(options.Functions, name, "bootstrap"),
		Env:       env,
		Timeout:   time.Duration(deployed.Timeout) * time.Second,
		Log:       func(line string) { options.Log(name, line) },
	})
}
