package cli_test

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pquerna/otp/hotp"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestARefusalExitsWith1(t *testing.T) {
	s, subject := newShell(t), harness.Name("user")
	code := s.ok("token", "refresh", subject, "--max-attempts=2").stdout
	s.input("0").exits(1, "token", "verify", subject).says("mismatch", "1 attempt left")
	s.input("0").exits(1, "token", "verify", subject)
	lock := decode[struct {
		Code              client.Code `json:"code"`
		RetryAfterSeconds int         `json:"retryAfterSeconds"`
	}](s.input(code).exits(1, "token", "verify", subject, "--json"))
	if lock.Code != client.Locked || lock.RetryAfterSeconds == 0 {
		t.Errorf("got %+v", lock)
	}
	s.ok("unlock", "token", subject).says("Cleared", "purpose default")
	s.ok("token", "refresh", subject)
	s.with("LOCKSTEP_API_KEY=wrong").exits(1, "task", "list").says("unauthorized")
}

func TestAMistakeInTheCommandExitsWith2(t *testing.T) {
	s := newShell(t)
	for command, cause := range map[string]string{
		"task dance":                            "unexpected argument",
		"task retry":                            "either a task's ID or --all",
		"task retry id --all":                   "either a task's ID or --all",
		"task retry id --target db":             "--target needs --all or --force",
		"token refresh alice --ttl 300":         "with a unit",
		"token revoke alice":                    "--purpose=TEXT or --all",
		"token revoke a --purpose b --except c": "--except needs --all",
		"password recover alice":                "--purpose",
		"account list --state erased":           "must be one of",
		"target put db db.example.org":          "must start with",
		"task list --api-key-file missing":      "missing: no such file",
		"import passwords missing":              "missing: no such file",
		"import passwords - --parallel 0":       "from 1 to 64",
		"password status caf\xe9":               "argument 3 is not UTF-8",
		"unlock token alice --purpose caf\xe9":  "argument 5 is not UTF-8",
		"import passwords - --id-field=caf\xe9": "argument 4 is not UTF-8",
	} {
		if r := s.exits(2, strings.Split(command, " ")...).says(cause); r.stdout != "" {
			t.Errorf("%q printed %q", command, r.stdout)
		}
	}
	s.with("LOCKSTEP_PURPOSE=caf\xe9").exits(2, "token", "refresh", "alice").says("LOCKSTEP_PURPOSE is not UTF-8")
	s.with("LOCKSTEP_API_KEY=").exits(2, "task", "list").says("no API key")
	s.with("LOCKSTEP_API_KEY=", "LOCKSTEP_URL=no-scheme").exits(2, "task", "list").says("the URL must be")
}

func TestATransientErrorExitsWith3(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"hangs up":        func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"gateway":         func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"another service": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) },
	} {
		t.Run(name, func(t *testing.T) {
			s, server := newShell(t), httptest.NewServer(handler)
			defer server.Close()
			r := s.input("correct horse").exits(3, "password", "verify", "alice", "--json", "--url", server.URL).lacks("correct horse")
			if got := decode[client.Error](r).Code; got != client.Unavailable {
				t.Errorf("got the code %q", got)
			}
		})
	}
}

func TestAGatewaysThrottleIsRetriedAndIsNoRefusal(t *testing.T) {
	s := newShell(t)
	var attempts atomic.Int32
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if attempts.Add(1) > 1 {
			w.Header().Set("Retry-After", "60")
		}
		http.Error(w, `{"message":"Too Many Requests"}`, http.StatusTooManyRequests)
	}))
	defer gateway.Close()
	s.input("correct horse").exits(3, "password", "verify", "alice", "--url", gateway.URL).says("limiting the rate", "try again in 1m0s").lacks("URL")
	if got := attempts.Load(); got != 2 {
		t.Errorf("got %d attempts", got)
	}
}

func TestTokens(t *testing.T) {
	s, subject := newShell(t), harness.Name("user")
	code := s.ok("token", "refresh", subject, "--digits=8", "--context=pay").stdout
	if len(code) != len("12345678\n") {
		t.Errorf("standard output is %q, not the code alone", code)
	}
	s.input(code).ok("token", "verify", subject, "--context=pay").says("Valid")
	s.input(code).exits(1, "token", "verify", subject, "--context=pay").says("used")

	first := decode[client.Token](s.ok("token", "refresh", subject, "--purpose=laptop", "--kind=rotating", "--ttl=240h", "--json"))
	if time.Until(first.ExpiresAt) < 200*time.Hour {
		t.Errorf("it expires at %v", first.ExpiresAt)
	}
	next := s.input(first.Value).ok("token", "verify", subject, "--purpose=laptop", "--rotate").stdout
	s.input(next).ok("token", "verify", subject, "--purpose=laptop").says("version 2")
	s.ok("token", "revoke", subject, "--all")
	s.input(next).exits(1, "token", "verify", subject, "--purpose=laptop").says("revoked")
}

func TestAuthenticators(t *testing.T) {
	s, subject := newShell(t), harness.Name("user")
	device := decode[client.Enrollment](s.ok("authenticator", "enroll", subject, "--type=hotp", "--label=key fob", "--json"))
	code := func(counter uint64) string {
		text, err := hotp.GenerateCode(device.Secret, counter)
		require.NoError(s, err)
		return text + "\n"
	}
	s.input(code(0)).ok("authenticator", "confirm", subject, device.ID)
	s.input(code(500)+code(501)).ok("authenticator", "resync", subject, device.ID)
	s.input(code(502)).ok("authenticator", "verify", subject).says("hotp")
	recovery, _, _ := strings.Cut(s.ok("authenticator", "recovery-codes", subject).stdout, "\n")
	s.input(recovery).ok("authenticator", "verify", subject).says("recovery")
	s.input("otpauth://totp/a?secret=JBSWY3DPEHPK3PXP").ok("authenticator", "import", subject)
	s.input("jbsw y3dp ehpk 3pxp").exits(1, "authenticator", "import", subject).says("exists")
	s.ok("authenticator", "list", subject).says(device.ID+" hotp yes key fob", "9 recovery codes left").lacks(device.Secret)
	s.ok("authenticator", "remove", subject, device.ID)
	s.ok("authenticator", "list", subject).lacks(device.ID)
}

func TestTheQRCodeScans(t *testing.T) {
	testenv.Require(t, "zbarimg")
	s := newShell(t)
	r := s.ok("authenticator", "enroll", harness.Name("user"), "--issuer=Zoë & Co")
	drawing, _, _ := strings.Cut(r.stdout, "\nID:")
	lines := strings.Split(drawing, "\n")
	const scale = 4
	picture := image.NewGray(image.Rect(0, 0, scale*len([]rune(lines[0])), scale*2*len(lines)))
	for y := range picture.Rect.Dy() {
		row, dark := []rune(lines[y/scale/2]), []string{"▀█", "▄█"}[y/scale%2]
		for x := range picture.Rect.Dx() {
			if !strings.ContainsRune(dark, row[x/scale]) {
				picture.Set(x, y, color.White)
			}
		}
	}
	var file bytes.Buffer
	require.NoError(s, png.Encode(&file, picture))
	uri, err := exec.CommandContext(t.Context(), testenv.Program(t, "zbarimg"), "--nodbus", "--quiet", "--raw", filepath.Join(s.dir, s.file("qr.png", file.String()))).Output()
	require.NoError(s, err)
	r.says("URI: " + strings.TrimSpace(string(uri)) + " Scan")
}

func TestPasswordsAndTargets(t *testing.T) {
	s, user := newShell(t), harness.Name("user")
	target, receiver := s.webhook()
	s.ok("target", "check", target)
	s.ok("target", "put", target, receiver.URL, "--keep-secret", "--accounts=user-*", "--timeout=19s")
	s.ok("target", "show", target).says("Accounts: user-*", "19 seconds").lacks(receiver.Secret)
	s.ok("target", "list").says(target + " webhook no user-* " + receiver.URL)

	s.input("first password").ok("password", "reset", user, "--targets", target, "--operator=desk", "--wait").says(target + " COMMITTED")
	s.input("first password\nsecond password\n").ok("password", "change", user, "--wait").says("Version: 2")
	s.input("third password").exits(1, "password", "reset", user, "--if-version=1").says("version_conflict")
	s.input("second password").ok("password", "verify", user)
	s.ok("password", "audit", user).says(target)
	disabled := decode[client.Changed](s.ok("password", "disable", user, "--wait", "--json"))
	if disabled.Task.Status != client.Committed || len(receiver.Messages()) != 4 { // The check, and three changes.
		t.Errorf("got %+v after %d messages", disabled, len(receiver.Messages()))
	}
	s.input("second password").exits(1, "password", "verify", user).says("mismatch")
	s.ok("password", "status", user).says("Version: 3", "desk")
	s.input("third password").ok("password", "reset", user, "--no-targets").says("Targets: none", "Removed "+target)
	s.ok("password", "delete", user)
	s.exits(1, "password", "status", user).says("not_found")
	s.ok("target", "delete", target)
	s.exits(1, "target", "show", target).says("not_found")

	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()
	s.input(receiver.Secret).ok("target", "put", target, strings.Replace(plain.URL, "http:", "https:", 1))
	s.exits(1, "target", "check", target).says("failed its check")
}

func TestSources(t *testing.T) {
	s, name := newShell(t), harness.Name("source")
	send := func(printed string) harness.Reply {
		return s.server.SendDelta(t, wire.Source{Name: name, Secret: strings.TrimSpace(printed)}, harness.Name("message"), wire.Delta{
			UserID: harness.Name("shop"), OldHash: new(""), NewHash: "sha256:" + strings.Repeat("0", 64), Timestamp: time.Now().Unix(), Operator: "user",
		})
	}
	first := s.ok("source", "put", name, "--users=shop-*").stdout
	s.ok("source", "put", name, "--users=shop-*", "--allow-force").says("keeps its secret")
	send(first).Want(t, harness.Success)
	second := s.ok("source", "put", name, "--users=shop-*", "--new-secret", "--grace=0s").stdout
	send(first).Want(t, client.BadSignature)
	send(second).Want(t, harness.Success)
	s.ok("source", "put", name, "--users=shop-*", "--secret-file", s.file("whsec.txt", first)).lacks("whsec_")
	send(first).Want(t, harness.Success)
	s.ok("source", "list").says(name + " no shop-*")
	s.ok("source", "delete", name)
	send(first).Want(t, client.BadSignature)
}

func TestKeys(t *testing.T) {
	s, name := newShell(t), harness.Name("key")
	key := s.ok("key", "create", name, "--scopes=tokens,reset").stdout
	limited := s.with("LOCKSTEP_API_KEY_FILE=" + s.file("web.key", key))
	limited.ok("token", "refresh", name)
	limited.exits(1, "key", "list").says("forbidden")
	s.with("LOCKSTEP_API_KEY=", "LOCKSTEP_DATA="+s.server.Data).ok("key", "list").says(name).lacks(strings.TrimSpace(key))
	s.ok("key", "delete", name)
	s.ok("key", "list").lacks(name)
}

func TestControlCharactersDoNotReachTheTerminal(t *testing.T) {
	s := newShell(t)
	raw := []string{"\x1b", "\x07", "\u009b", "\u202e"}
	user := harness.Name("zoë\u202e")
	s.input("correct horse").ok("password", "reset", user).says(`zoë\u202e`).lacks(raw...)
	if got := decode[client.PasswordStatus](s.ok("password", "status", user, "--json").lacks(raw...)).Task.UserID; got != user {
		t.Errorf("JSON gave the user %q", got)
	}

	const text = "\x1b]0;title\x07\u009b2J"
	s.exits(2, "task", text).says(`\x1b]0;title\a\u009b2J`).lacks(raw...)
	s.exits(1, "import", "passwords", "--dry-run", s.file(text, "userId,hash,"+text+"\n"+text+","+ssha)).lacks(raw...)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"deliveries": [{"target": "db", "error": "\u001b[2J\u009b\nforged\trow"}]}`))
	}))
	defer server.Close()
	s.ok("task", "show", "id", "--url", server.URL).says(`\x1b[2J\u009b\nforged\trow`).lacks(raw...)
	s.ok("task", "show", "id", "--url", server.URL, "--json").lacks(raw...)
}

func TestTheVersionAsJSON(t *testing.T) {
	s := newShell(t)
	build := decode[struct {
		Version string `json:"version"`
		OS      string `json:"os"`
		Arch    string `json:"arch"`
		Go      string `json:"go"`
	}](s.ok("version", "--json"))
	if build.Version == "" || build.OS != runtime.GOOS || build.Arch != runtime.GOARCH || build.Go != runtime.Version() {
		t.Errorf("got %+v", build)
	}
	s.ok("version").says("lockstep " + build.Version + " " + build.OS + "/" + build.Arch)
}

func TestPlainHTTPToATLSServerNamesTheCause(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	newShell(t).exits(3, "task", "list", "--url", "http://"+server.Listener.Addr().String()).says("start the URL with https://")
}

func TestARefusedBackupOrRestoreDoesNotExitWith3(t *testing.T) {
	s := newShell(t)
	data := "--data=" + s.server.Nodes[0].Data
	s.exits(2, "backup", "good.backup").says("there is no keyring")
	s.ok("backup", "good.backup", data)
	s.ok("keyring", "export", "keyring.json", data)
	s.exits(2, "backup", "good.backup", data).says("exists")
	whole, err := os.ReadFile(filepath.Join(s.dir, "good.backup"))
	require.NoError(s, err)

	s = s.with("LOCKSTEP_FROM_KEYRING=keyring.json")
	s.exits(2, "restore", "missing.backup")
	s.exits(2, "restore", "good.backup", "--move").says("--final")
	s.exits(1, "restore", s.file("cut.backup", string(whole[:len(whole)-1]))).says("truncated")
	s.ok("restore", "good.backup")
	s.exits(1, "restore", "good.backup").says("not empty")
}
