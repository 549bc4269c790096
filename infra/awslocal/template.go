// Package awslocal holds what the two emulated AWS stacks share: a reader of
// template.yaml, a runner of functions, and the supervision of child processes.
//
// The stacks are lambdalocal (`make lambda-local`, without Docker) and samlocal
// (`make sam-local`, with Docker). Their mains are in cmd.
package awslocal

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Template is a SAM template. Local runs and tests read template.yaml, so that they
// need no copies of its definitions.
//
// Intrinsic functions are not evaluated. "!GetAtt Table.Arn" reads as "Table.Arn".
type Template struct {
	// Functions are sorted by name.
	Functions []Function
	root      *yaml.Node
}

// Function is an AWS::Serverless::Function.
type Function struct {
	// ID is the logical ID, and Name the folder under functions/.
	ID, Name string
	// Role is the logical ID of its role.
	Role string
	// Routes are its API Gateway route keys, such as "POST /v1/tokens/verify" and "$default".
	Routes []string
}

// ReadTemplate parses the template in a file.
func ReadTemplate(file string) (*Template, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if len(document.Content) == 0 {
		return nil, fmt.Errorf("%s is empty", file)
	}
	t := &Template{root: document.Content[0]}
	if err := t.readFunctions(); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return t, nil
}

func (t *Template) readFunctions() error {
	var resources map[string]struct{ Type string }
	if err := t.Decode(&resources, "Resources"); err != nil {
		return err
	}
	for id, resource := range resources {
		if resource.Type != "AWS::Serverless::Function" {
			continue
		}
		var definition struct {
			Metadata   struct{ ProjectRootDirectory string }
			Properties struct {
				Role   string
				Events map[string]struct {
					Type       string
					Properties struct{ Method, Path string }
				}
			}
		}
		if err := t.Decode(&definition, "Resources", id); err != nil {
			return err
		}
		f := Function{ID: id, Name: path.Base(definition.Metadata.ProjectRootDirectory), Role: strings.TrimSuffix(definition.Properties.Role, ".Arn")}
		for _, event := range definition.Properties.Events {
			switch {
			case event.Type != "HttpApi":
			case event.Properties.Path == "":
				f.Routes = append(f.Routes, "$default")
			default:
				f.Routes = append(f.Routes, event.Properties.Method+" "+event.Properties.Path)
			}
		}
		t.Functions = append(t.Functions, f)
	}
	slices.SortFunc(t.Functions, func(a, b Function) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// Decode fills a value from the part of the template that the keys lead to. It
// goes by way of JSON, whose rules match the template's names to the SDK's fields.
func (t *Template) Decode(into any, keys ...string) error {
	node, err := t.find(keys)
	if err != nil {
		return err
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return err
	}
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", strings.Join(keys, "."), err)
	}
	return nil
}

// Set adds or replaces the value under the last of the keys.
func (t *Template) Set(value any, keys ...string) error {
	last := len(keys) - 1
	parent, err := t.find(keys[:last])
	if err != nil {
		return err
	}
	node := child(parent, keys[last])
	if node == nil {
		node = &yaml.Node{}
		parent.Content = append(parent.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: keys[last]}, node)
	}
	return node.Encode(value)
}

// Text returns the template with the changes that Set made.
func (t *Template) Text() ([]byte, error) { return yaml.Marshal(t.root) }

func (t *Template) find(keys []string) (*yaml.Node, error) {
	node := t.root
	for i, key := range keys {
		if node = child(node, key); node == nil {
			return nil, fmt.Errorf("the template has no %s", strings.Join(keys[:i+1], "."))
		}
	}
	return node, nil
}

func child(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}

// CheckParameter refuses a name that the template lacks, a value that is not among those
// allowed, and a number outside its bounds. CloudFormation refuses these, and MiniStack doesn't.
func (t *Template) CheckParameter(name, value string) error {
	definition := struct {
		Type               string
		MinValue, MaxValue float64
		AllowedValues      []any
	}{MinValue: math.Inf(-1), MaxValue: math.Inf(1)}
	if err := t.Decode(&definition, "Parameters", name); err != nil {
		return err
	}
	if allowed := definition.AllowedValues; allowed != nil && !slices.ContainsFunc(allowed, func(a any) bool { return fmt.Sprint(a) == value }) {
		return fmt.Errorf("the parameter %s must be one of %v", name, allowed)
	}
	if definition.Type != "Number" {
		return nil
	}
	switch number, err := strconv.ParseFloat(value, 64); {
	case err != nil || math.IsNaN(number):
		return fmt.Errorf("the parameter %s must be a number, not %q", name, value)
	case number < definition.MinValue:
		return fmt.Errorf("the parameter %s must be at least %v", name, definition.MinValue)
	case number > definition.MaxValue:
		return fmt.Errorf("the parameter %s must be at most %v", name, definition.MaxValue)
	}
	return nil
}
