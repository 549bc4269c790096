package awslocal_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lockstep/lockstep/infra/awslocal"
	"github.com/lockstep/lockstep/shared/storage/store/dynamo"
)

func read(t *testing.T) *awslocal.Template {
	t.Helper()
	template, err := awslocal.ReadTemplate("../../template.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func decode[T any](t *testing.T, keys ...string) (value T) {
	t.Helper()
	if err := read(t).Decode(&value, keys...); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestAParameterIsCheckedAgainstItsDefinition(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"MaxRetries", "0", ""},
		{"MaxRetries", "12", ""},
		{"RateLimit", "100000", ""},
		{"AlarmEmail", "ops@example.com", ""},
		{"AllowCommonPasswords", "true", ""},
		{"LogRetentionDays", "3653", ""},
		{"AllowCommonPasswords", "yes", "the parameter AllowCommonPasswords must be one of [false true]"},
		{"MaxRetries", "13", "the parameter MaxRetries must be at most 12"},
		{"MaxRetries", "-1", "the parameter MaxRetries must be at least 0"},
		{"MaxRetries", "many", `the parameter MaxRetries must be a number, not "many"`},
		{"MaxRetry", "1", "the template has no Parameters.MaxRetry"},
	} {
		got := ""
		if err := read(t).CheckParameter(c.name, c.value); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s=%s: got the error %q, want %q", c.name, c.value, got, c.want)
		}
	}
}

func TestTheTemplatesTableIsTheOneThatTheStoreNeeds(t *testing.T) {
	table, err := read(t).Table("lockstep")
	if err != nil {
		t.Fatal(err)
	}
	got, _ := json.MarshalIndent(table, "", " ")
	want, _ := json.MarshalIndent(dynamo.TableDefinition("lockstep"), "", " ")
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Error(diff)
	}
	if ttl := decode[string](t, "Resources", "Table", "Properties", "TimeToLiveSpecification", "AttributeName"); ttl != dynamo.TTLAttribute {
		t.Errorf("the time to live is on %q, and the store writes %q", ttl, dynamo.TTLAttribute)
	}
}

func TestTheWorkersLimitsFitEveryAllowedSetting(t *testing.T) {
	longestAttempt := decode[int](t, "Parameters", "InFlightTimeoutSeconds", "MaxValue")
	timeout := decode[int](t, "Resources", "SyncWorkerFunction", "Properties", "Timeout")
	visibility := decode[int](t, "Resources", "SyncQueue", "Properties", "VisibilityTimeout")
	if timeout <= longestAttempt || visibility < 6*timeout {
		t.Errorf("an attempt may take %d s, the worker %d s, and a message is hidden for %d s", longestAttempt, timeout, visibility)
	}
	retries := decode[int](t, "Parameters", "MaxRetries", "MaxValue")
	if receives := decode[int](t, "Resources", "SyncQueue", "Properties", "RedrivePolicy", "maxReceiveCount"); receives <= retries+1 {
		t.Errorf("%d retries would use up the %d receives", retries, receives)
	}
}

// CloudFormation answers any edit here with a new keyring, which opens nothing.
func TestTheKeyringsRecipeNeverChanges(t *testing.T) {
	const released = `{"ExcludePunctuation":true,"GenerateStringKey":"k1","PasswordLength":64,"SecretStringTemplate":"{\"current\": \"k1\"}"}`
	if got := decode[json.RawMessage](t, "Resources", "Keyring", "Properties", "GenerateSecretString"); string(got) != released {
		t.Errorf("an update of a deployed stack would replace its keyring: %s", got)
	}
}

func TestAMissingPartIsNamed(t *testing.T) {
	if err := read(t).Decode(new(string), "Resources", "Tabel", "Type"); err == nil || err.Error() != "the template has no Resources.Tabel" {
		t.Errorf("got %v", err)
	}
}
