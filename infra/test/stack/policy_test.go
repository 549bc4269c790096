package stack

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/awslocal"
	_ "github.com/lockstep/lockstep/infra/server"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// list is a policy's field that holds one string or several.
type list []string

func (l *list) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]string)(l))
}

type statement struct {
	Sid, Effect      string
	Action, Resource list
	Condition        map[string]map[string]list
}

type policy struct {
	PolicyDocument struct{ Statement []statement }
}

func (s statement) keys() list { return s.Condition["ForAllValues:StringLike"]["dynamodb:LeadingKeys"] }

func (s statement) allows(c call) bool {
	return s.Effect == "Allow" && slices.Contains(s.Action, c.action) && slices.Contains(s.Resource, c.resource) &&
		(s.Condition == nil || slices.ContainsFunc(s.keys(), func(pattern string) bool { return matches(pattern, c.key) }))
}

func matches(pattern, key string) bool {
	ok, _ := path.Match(pattern, key)
	return ok
}

// byLambda are the actions that Lambda takes with a function's role, and not the
// function's code: writing its log, and polling the worker's queue.
func byLambda(function awslocal.Function, action string) bool {
	return slices.Contains([]string{"logs:CreateLogStream", "logs:PutLogEvents"}, action) ||
		function.Name == "sync-worker" && slices.Contains([]string{"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"}, action)
}

// statementsOf returns all that a role may do outside a VPC.
func statementsOf(t *testing.T, template *awslocal.Template, role string) []statement {
	var definition struct {
		ManagedPolicyArns []list
		Policies          []policy
	}
	require.NoError(t, template.Decode(&definition, "Resources", role, "Properties"))
	policies := definition.Policies
	for _, managed := range definition.ManagedPolicyArns {
		if managed[0] != "InVpc" {
			policies = append(policies, policy{})
			require.NoError(t, template.Decode(&policies[len(policies)-1], "Resources", managed[0], "Properties"))
		}
	}
	var statements []statement
	for _, p := range policies {
		statements = append(statements, p.PolicyDocument.Statement...)
	}
	return statements
}

// inTemplateTerms returns a function's calls, with each resource named as a policy names it.
func (d *deployment) inTemplateTerms(function string) (calls []call) {
	names := map[string]string{
		d.Outputs["TableName"]: "Table.Arn", d.Outputs["KeyringArn"]: "Keyring", d.Outputs["AdminKeyArn"]: "AdminKey",
		d.Outputs["QueueUrl"]: "SyncQueue.Arn", d.Outputs["DeadLetterQueueUrl"]: "DeadLetterQueue.Arn",
	}
	for _, c := range d.calls.all() {
		if c.resource = names[c.resource]; c.index != "" {
			c.resource = "${" + c.resource + "}/index/" + c.index
		}
		if c.function == function {
			calls = append(calls, c)
		}
	}
	return calls
}

func (d *deployment) policiesAllowEveryCall(t *testing.T) {
	template := readTemplate(t)
	for _, function := range template.Functions {
		statements := statementsOf(t, template, function.Role)
		for _, c := range d.inTemplateTerms(function.Name) {
			if !slices.ContainsFunc(statements, func(s statement) bool { return s.allows(c) }) {
				t.Errorf("%s does not allow %s on %s %s", function.Role, c.action, c.resource, c.key)
			}
		}
	}
}

func (d *deployment) policiesGrantNothingUnused(t *testing.T) {
	template := readTemplate(t)
	for _, function := range template.Functions {
		for _, s := range statementsOf(t, template, function.Role) {
			calls := slices.DeleteFunc(d.inTemplateTerms(function.Name), func(c call) bool { return !s.allows(c) })
			needs := func(grant string, uses func(call) bool) {
				if !slices.ContainsFunc(calls, uses) {
					t.Errorf("%s grants %s in statement %s, which the function never used", function.Role, grant, s.Sid)
				}
			}
			own := slices.DeleteFunc(slices.Clone(s.Action), func(action string) bool { return byLambda(function, action) })
			if len(own) == 0 {
				continue
			}
			for _, action := range own {
				needs(action, func(c call) bool { return c.action == action })
			}
			for _, resource := range s.Resource {
				needs(resource, func(c call) bool { return c.resource == resource })
			}
			// A kind of record that is only read must not be in a statement that writes.
			writes := slices.Contains(s.Action, "dynamodb:PutItem")
			for _, pattern := range s.keys() {
				needs(pattern, func(c call) bool { return matches(pattern, c.key) && (!writes || c.action == "dynamodb:PutItem") })
			}
		}
	}
}

func TestEveryGrantOnTheTableNamesItsKindsOfRecord(t *testing.T) {
	template := readTemplate(t)
	for _, function := range template.Functions {
		for _, s := range statementsOf(t, template, function.Role) {
			unconfined := len(s.keys()) == 0 || slices.ContainsFunc(s.keys(), func(pattern string) bool { return !strings.Contains(pattern, "#") })
			if slices.Contains(s.Resource, "Table.Arn") && unconfined {
				t.Errorf("statement %s of %s reaches every record", s.Sid, function.Role)
			}
		}
	}
}

func TestTheRolesNameExactlyTheDeclaredKindsOfRecord(t *testing.T) {
	template, granted := readTemplate(t), map[string]bool{}
	for _, function := range template.Functions {
		for _, s := range statementsOf(t, template, function.Role) {
			for _, pattern := range s.keys() {
				k, err := kind.Of(store.Key{Partition: pattern})
				require.NoError(t, err, "statement %s of %s", s.Sid, function.Role)
				granted[k.Partition("")] = true
			}
		}
	}
	for _, k := range kind.All() { // The server links every kind that a deployment writes.
		require.True(t, granted[k.Partition("")], "no role may use %s", k.Partition("*"))
	}
}
