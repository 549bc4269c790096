package cli_test

import (
	"encoding/base32"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pquerna/otp"
	"github.com/pquerna/otp/hotp"
	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/cli/bulkimport"
	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/sqlstore"
)

// sample is a full path, since commands run in a folder of their own.
func (s shell) sample(name string) string {
	path, err := filepath.Abs("bulkimport/testdata/" + name)
	require.NoError(s, err)
	return path
}

type importReport struct {
	Complete bool `json:"complete"`
	bulkimport.Tally
	BadRows []bulkimport.BadRow `json:"badRows"`
}

func TestImportedUsersCanLogIn(t *testing.T) {
	for format, content := range map[string]string{
		"csv":      "\ufeffUser ID;Hash\r\nUSER;HASH\r\n",
		"htpasswd": "USER:HASH\n",
		"ldif":     "dn: uid=USER,dc=example\nuid: USER\nuserPassword: HASH\n",
	} {
		t.Run(format, func(t *testing.T) {
			s, user := newShell(t), harness.Name("zoë")
			s.input(strings.NewReplacer("USER", user, "HASH", ssha).Replace(content)).ok("import", "passwords", "-").says("1 imported")
			s.input("correct horse").ok("password", "verify", user)
		})
	}
}

func TestImportReportsBadRowsAndCanBeRunAgain(t *testing.T) {
	s, user := newShell(t), harness.Name("user")
	target, receiver := s.webhook()
	file := s.file("users.csv", strings.NewReplacer("USER", user, "HASH", ssha).Replace(
		"userId,hash,targets\nUSER-1,HASH,\nUSER-2,hunter2,\nUSER-3,HASH,nowhere\nUSER-1,HASH,\nUSER-4,HASH,\n"))

	s.with("LOCKSTEP_API_KEY=").exits(1, "import", "passwords", file, "--dry-run").says("3 good, 2 bad")
	s.exits(1, "import", "passwords", file, "--targets=nowhere").says("--targets nowhere: not_found")
	s.exits(1, "password", "status", user+"-1").says("not_found")

	s.exits(1, "import", "passwords", file, "--targets", target).lacks("hunter2", ssha).says(
		"users.csv:3: hash", "users.csv:4: targets", "users.csv:5: line 2 has the same user", "2 imported, 0 already there, 3 bad")
	s.ok("password", "status", user+"-4").says("Targets: " + target)
	if got := len(receiver.Messages()); got != 0 {
		t.Errorf("the import sent %d deltas", got)
	}

	s.input("a newer password").ok("password", "reset", user+"-1", "--wait")
	again := decode[importReport](s.exits(1, "import", "passwords", file, "--json"))
	lines := []int{}
	for _, row := range again.BadRows {
		lines = append(lines, row.Line)
	}
	if !again.Complete || again.Tally != (bulkimport.Tally{Existing: 2, Bad: 3}) || !slices.Equal(lines, []int{3, 4, 5}) {
		t.Errorf("got %+v", again)
	}
	s.input("a newer password").ok("password", "verify", user+"-1")
}

func TestAnImportGoesOnAfterAnOutage(t *testing.T) {
	s := newShell(t)
	content := "userId,hash\n"
	for i := range 200 { // The names decide which rows are sent first.
		content += fmt.Sprintf("outage-%d,%s\n", i, ssha)
	}
	file := s.file("users.csv", content)
	server, err := url.Parse(s.server.Nodes[0].URL)
	require.NoError(s, err)
	var calls atomic.Int32
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && calls.Add(1) > 5 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		httputil.NewSingleHostReverseProxy(server).ServeHTTP(w, r)
	}))
	defer gateway.Close()

	stopped := decode[importReport](s.exits(3, "import", "passwords", file, "--parallel=1", "--json", "--url", gateway.URL).says("running it again is safe", "line 93:"))
	if stopped.Complete || stopped.Tally != (bulkimport.Tally{Imported: 5 * client.MaxImportBatch}) {
		t.Errorf("got %+v", stopped)
	}
	s.with("LOCKSTEP_API_KEY=wrong").exits(1, "import", "passwords", file).says("the import stopped", "unauthorized")
	s.ok("import", "passwords", file).says("120 imported, 80 already there, 0 bad")
}

func TestARowThatFailsItsWholeBatchIsFound(t *testing.T) {
	s := newShell(t)
	s.server = harness.Deploy(t, harness.SQLite)
	s = s.with("LOCKSTEP_URL="+s.server.Nodes[0].URL, "LOCKSTEP_API_KEY="+s.server.Key)
	content := "userId,hash,targets\nann,HASH,\nbob,HASH," + strings.Repeat("a ", 20_000) + "\ncat,HASH,\n"
	s.input(strings.ReplaceAll(content, "HASH", ssha)).exits(1, "import", "passwords", "-").says(":3: the body is over 64 KiB", "2 imported, 0 already there, 1 bad")

	db, err := sqlstore.OpenSQLite(t.Context(), filepath.Join(s.server.Data, "lockstep.db"))
	require.NoError(t, err)
	require.NoError(t, db.Commit(t.Context(), store.Write{Record: store.Record{Key: record.Key("eve"), Revision: 1, Data: []byte("damaged")}}))
	require.NoError(t, db.Close())
	s.input(strings.ReplaceAll("dan:HASH\neve:HASH\nfay:HASH\n", "HASH", ssha)).exits(3, "import", "passwords", "-").says("line 2: unavailable", "damaged")
}

func TestImportingAuthenticatorsAgainRevivesNoCode(t *testing.T) {
	const secret = "JBSWY3DPEHPK3PXP"
	for format, content := range map[string]string{
		"csv":  "subject,secret,type,counter\nUSER," + secret + ",hotp,40\n",
		"uris": "otpauth://hotp/Example:USER?counter=40&secret=" + secret + "\n",
	} {
		t.Run(format, func(t *testing.T) {
			s, user := newShell(t), harness.Name("user")
			file := s.file("devices", strings.ReplaceAll(content, "USER", user))
			code, err := hotp.GenerateCode(secret, 40)
			require.NoError(s, err)
			s.ok("import", "authenticators", file).says("1 imported")
			s.input(code).ok("authenticator", "verify", user)
			s.ok("import", "authenticators", file).says("0 imported, 1 already there")
			s.input(code).exits(1, "authenticator", "verify", user).says("used")
		})
	}
}

func TestClosedAccountsAreNotImported(t *testing.T) {
	s := newShell(t)
	for file, user := range map[string]string{"expired.shadow": "sam", "expired-eda.ldif": "eda", "expired-eva.ldif": "eva", "inactive.csv": "dee"} {
		s.exits(1, "import", "passwords", s.sample(file)).says("an import would open it", "0 imported")
		s.exits(1, "password", "status", user).says("not_found")
	}
	s.ok("import", "passwords", s.sample("stale-lock.ldif"), "--no-targets").says("A lock from failed logins is not imported: line 1.").lacks("operational")
	s.input("maple canoe 71").ok("password", "verify", "tia")
	s.ok("import", "passwords", s.sample("users.ldif"), "--dry-run").says("no operational attributes")
}

func TestTheCodesOfImportedAuthenticatorsWork(t *testing.T) {
	s := newShell(t)
	verify := func(subject, secret string, options totp.ValidateOpts) {
		t.Helper()
		code, err := totp.GenerateCodeCustom(secret, time.Now(), options)
		require.NoError(s, err)
		s.input(code).ok("authenticator", "verify", subject)
	}
	usual := totp.ValidateOpts{Digits: 6}

	s.ok("import", "authenticators", s.sample("entra.csv"))
	verify("ida@example.org", "W4XASSJXXXCKFP6NRQHT3JWGFRGP5IK4", totp.ValidateOpts{Digits: 6, Period: 60})
	s.ok("import", "authenticators", s.sample("otplen.csv"))
	verify("ivo", "AIGOYSZCQNT6MN2HSCS3PFP32M4A5TGM", totp.ValidateOpts{Digits: 8, Algorithm: otp.AlgorithmSHA256})
	s.ok("import", "authenticators", s.sample("totp.pskc.xml"))
	verify("pia0", "VBQFTLR652YGZV3KJKT3WLJBZ6LIUZWM", totp.ValidateOpts{Digits: 6, Period: 60})
	s.ok("import", "authenticators", s.sample("keycloak-realm.json"))
	verify("argon2id", base32.StdEncoding.EncodeToString([]byte("ujOeHwdFcAefAZhnM6Jy")), usual)
	s.ok("import", "authenticators", s.sample("colon-noissuer.txt"))
	verify("leo", "7FJRZRMKMTT2O2Y6HT3D3W5PZQEGUZDB", usual)

	s.exits(1, "import", "authenticators", s.sample("oath-header.csv")).says("--secret-encoding hex")
	s.ok("import", "authenticators", s.sample("oath-header.csv"), "--secret-encoding=hex")
	verify("TK000102", "VBQFTLR652YGZV3KJKT3WLJBZ6LIUZWM", usual)

	const text = "ujOeHwdFcAefAZhnM6Jy"
	subject := harness.Name("user")
	s.input(text).exits(2, "authenticator", "import", subject).says("--secret-encoding text").lacks(text)
	s.input(text).ok("authenticator", "import", subject, "--secret-encoding=text")
	verify(subject, base32.StdEncoding.EncodeToString([]byte(text)), usual)
}

func TestUsersOfOtherProductsCanLogIn(t *testing.T) {
	s := newShell(t)
	for user, args := range map[string][]string{
		"kai": {s.sample("keycloak.json")}, "al@example.org": {s.sample("auth0.ndjson")}, "mo@example.org": {s.sample("dovecot.passwd")},
		"sue@example.org": {s.sample("supabase.csv"), "--id-field", "email", "--hash-field", "encrypted_password"},
	} {
		s.ok(append([]string{"import", "passwords", "--no-targets"}, args...)...).says("1 imported")
		s.input("maple canoe 71").ok("password", "verify", user)
	}
}

func TestAFaultInJSONIsPlaced(t *testing.T) {
	s := newShell(t)
	stopped := s.input(`[{"email":"a","password_hash":"`+ssha+`"},{"email":"b","blocked":true,"password_hash":"`+ssha+`"},`+"\n"+`{"email":hunter2`).
		exits(2, "import", "passwords", "-", "--dry-run", "--json").says("standard input:2: this is not valid JSON").lacks("hunter2")
	require.Equal(t, importReport{Tally: bulkimport.Tally{Imported: 1, Bad: 1}, BadRows: []bulkimport.BadRow{
		{Line: 1, Cause: `"b": "blocked" marks this account as disabled, and an import would open it`},
	}}, decode[importReport](stopped))
}

func TestAWrongTryImportsNothing(t *testing.T) {
	s, user := newShell(t), harness.Name("user")
	// The user is further down than the reader looks to tell the format.
	content := user + "-first:" + ssha + "\n" + strings.Repeat("# a comment that fills the pipe\n", 5000) + user + ":" + ssha + "\n"
	try := []string{"import", "passwords", s.file("users", content), "--no-targets", "--try", user}

	s.input("hunter2").exits(1, try...).says("nothing was imported", "hashed twice").lacks("hunter2", ssha)
	s.input("correct horse").exits(2, "import", "passwords", "users", "--try=nobody").says("no good row")
	s.input(content).exits(2, "import", "passwords", "-", "--try", user).says("--secret-file")
	s.input("correct horse").ok(append(try, "--dry-run")...).says("it fits the file", "2 good")
	status, shown := s.typed(append(try, "--dry-run"), "correct horse")
	require.Zero(t, status)
	shown.says("Password of "+user+":", "2 good").lacks("correct horse")
	s.exits(1, "password", "status", user+"-first").says("not_found")

	s.input(content).ok("import", "passwords", "-", "--no-targets", "--try", user, "--secret-file", s.file("password", "correct horse\r\n")).says("2 imported")
}

func TestTryDoesNotKeepAllOfALongPipe(t *testing.T) {
	s := newShell(t)
	s.input("a:"+ssha+"\n"+strings.Repeat("#"+strings.Repeat("x", 1<<10)+"\n", 33<<10)).
		exits(2, "import", "passwords", "-", "--dry-run", "--try=b", "--secret-file", s.file("password", "x")).says("first 32 MiB of a pipe")
}

func TestTheCodesOfAnEncryptedContainerWork(t *testing.T) {
	const key, code = "12345678901234567890123456789012", "84755224" // RFC 4226's first code, in 8 digits.
	s := newShell(t)
	command := func(file string, flags ...string) []string {
		return append([]string{"import", "authenticators", file, "--id-field=SerialNo"}, flags...)
	}
	shared, keyFile := s.sample("rfc6030/figure6.xml"), "--key-file="+s.file("key", key+"\r\n")
	content, err := os.ReadFile(shared)
	require.NoError(t, err)

	s.exits(2, command(shared)...).says("encrypted with a pre-shared key", "--key-file")
	s.input(strings.Repeat("0", 32)).exits(2, command(shared)...).says("the key or passphrase is wrong")
	s.input(string(content)).exits(2, command("-")...).says("standard input is in use")
	s.input(string(content)).ok(command("-", keyFile, "--dry-run")...).says("1 good")
	s.input("11111111").exits(1, command(shared, keyFile, "--try=987654321")...).says("nothing was imported", "HOTP with SHA1, 8 digits").lacks(key)
	status, shown := s.typed(command(s.sample("rfc6030/figure7.xml"), "--dry-run", "--try=987654321"), "qwerty", code)
	require.Zero(t, status)
	shown.says("Passphrase:", "it fits the file").lacks("qwerty", code)

	s.input(code).ok(command(shared, keyFile, "--try=987654321")...).says("1 imported")
	s.input(code).ok("authenticator", "verify", "987654321")
}

func TestAFileWithNothingToImport(t *testing.T) {
	s := newShell(t)
	for content, cause := range map[string]string{"": "it is empty", "userId,hash\n": "no rows", "PK\x03\x04": "save it as CSV", "name,pw\na,b\n": "userId and hash"} {
		s.exits(2, "import", "passwords", s.file("users.csv", content)).says("users.csv", cause)
	}
}

func TestAnImportSaysWhenUsersGetNoTarget(t *testing.T) {
	s, user := newShell(t), harness.Name("user")
	s.server = harness.Deploy(t, harness.SQLite)
	s = s.with("LOCKSTEP_URL="+s.server.Nodes[0].URL, "LOCKSTEP_API_KEY="+s.server.Key)
	row := func(user string) shell { return s.input(user + ":" + ssha + "\n") }

	row(user).ok("import", "passwords", "-").says("1 user got no target", "--everyone")
	row("local").ok("import", "passwords", "-", "--no-targets").lacks("target")
	s.input("correct horse\nanother horse\n").ok("password", "change", user, "--wait").says("goes to no other system")

	receiver := harness.NewReceiver(s)
	s.input(receiver.Secret).ok("target", "put", "hook", receiver.URL, "--default")
	row(user).ok("import", "passwords", "-", "--targets=hook").says("1 user already there were left", "--everyone", "password targets USER --add")
	s.ok("password", "delete", user)
	row(user).ok("import", "passwords", "-").lacks("target")
	s.input("correct horse\nanother horse\n").ok("password", "change", user, "--wait").says("hook COMMITTED").lacks("no other system")

	s.ok("target", "put", "hook", receiver.URL, "--keep-secret", "--everyone", "--accounts=shop-*")
	row("shop-1").ok("import", "passwords", "-").lacks("target")
	row("office-1").ok("import", "passwords", "-").says("1 user got no target")
}
