package samlocal

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/lockstep/lockstep/infra/awslocal/samtemplate"
)

// WriteTemplate saves template.yaml in the folder of the built functions, changed
// to run those. They suit this machine's processor; `sam build` makes arm64,
// which Docker on x86 could only emulate.
func WriteTemplate(template *samtemplate.Template, functions string) (file string, err error) {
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
