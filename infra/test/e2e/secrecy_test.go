package e2e

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/terminal"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

// secrets maps each secret that a node has seen to what it is.
type secrets map[string]string

func (s secrets) note(what, secret string) string {
	s[secret] = what
	return secret
}

// password also notes the fast hash, which is as sensitive as the password.
func (s secrets) password(text string) string {
	s.note("a password's SHA-256", fmt.Sprintf("%x", sha256.Sum256([]byte(text))))
	return s.note("a password", text)
}

// wantAbsent looks for each secret as it is, in hex, and in base64 at each alignment.
func (s secrets) wantAbsent(t *testing.T, place, content string) {
	t.Helper()
	for secret, what := range s {
		forms := []string{secret, hex.EncodeToString([]byte(secret))}
		for skip := range 3 {
			part := secret[skip:]
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(part[:len(part)/3*3])))
		}
		for _, form := range forms {
			if strings.Contains(content, form) {
				t.Errorf("%s holds %s: %q", place, what, form)
			}
		}
	}
}

func TestTheDataFolderAndTheLogHoldNoSecretInClear(t *testing.T) {
	t.Parallel()
	node, seen := harness.Start(t, harness.QuickRetries, "--log-level=debug"), secrets{}
	seen.note("the admin key", node.Key)
	caller := node.NewKey(t, wire.ScopeAdmin)
	seen.note("an API key", caller.Key)
	// With an idempotency key, each answer is stored too.
	post := func(path string, request any) harness.Reply {
		return caller.With(idempotencyKey, harness.Name("intent")).Post(path, request)
	}
	showTokens(t, seen, post)
	showAuthenticators(t, seen, post)
	showPasswords(t, seen, caller, post)
	showCatchUps(t, seen, caller, post)
	node.As(seen.note("a mistyped API key", node.Key[:40]+"MISTYPED")).Get("/v1/keys").Want(t, problem.Unauthorized)

	seen.wantNoneLeftBy(t, node)
	require.Contains(t, node.Log(), "sync failed")
}

func TestNeitherATerminalNorItsServerHoldsASecretInClear(t *testing.T) {
	t.Parallel()
	server, till, seen := harness.Start(t, "--log-level=debug"), harness.Start(t, "--log-level=debug"), secrets{}
	story := loseAChange(t, server, till, "alice", seen.password("set on the terminal"), seen.password("set on the server"))
	code := story.join.JoinCode
	seen.note("a join code", code[len(code)-26:])
	var join wire.JoinRequest
	require.NoError(t, json.Unmarshal(story.calls[0].request, &join))
	for _, secret := range []string{terminal.JoinSecret(code), terminal.PollSecret(code, seen.note("a join's nonce", join.Nonce))} {
		seen.note("a terminal's secret", strings.TrimPrefix(secret, "whsec_"))
	}
	hashes, digest := secrets{}, regexp.MustCompile(`"hash":"[^"]*([^"]{24})"`)
	for _, call := range story.calls {
		for _, found := range digest.FindAllSubmatch(slices.Concat(call.request, call.answer), -1) {
			hashes.note("a hash", string(found[1]))
		}
	}
	require.Len(t, hashes, 3, "the imported one, the terminal's and the server's")
	maps.Copy(seen, hashes)

	story.join.JoinCode = seen.note("a mistyped join code", code[:len(code)-8]+"MISTYPED")
	for what, reply := range map[string]harness.Reply{
		"a refusal":         till.Put("/v1/upstream", story.join).Want(t, problem.Forbidden),
		"the terminal":      till.Get("/v1/upstream").Want(t, harness.Success),
		"the server's list": server.Get("/v1/terminals").Want(t, harness.Success),
	} {
		seen.wantAbsent(t, what, string(reply.Body))
	}
	seen.wantNoneLeftBy(t, server)
	seen.wantNoneLeftBy(t, till)
	require.Contains(t, server.Log(), route.PollTerminal.Pattern)
	require.Contains(t, till.Log(), "is lost")
}

// wantNoneLeftBy ends a node, and searches its log and its data folder.
func (s secrets) wantNoneLeftBy(t *testing.T, node *harness.Node) {
	t.Helper()
	node.Kill() // A clean stop would remove the write-ahead log, which has older pages.
	s.wantAbsent(t, "the log", node.Log())
	files, err := filepath.Glob(filepath.Join(node.Data, "*"))
	if err != nil {
		t.Fatal(err)
	}
	var stored string
	for _, file := range append(files, node.Data) {
		if info, err := os.Stat(file); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("others may read %s (%v)", file, err)
		}
		if file != node.Data && filepath.Base(file) != "admin.key" {
			content, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s.wantAbsent(t, file, string(content))
			stored += string(content)
		}
	}
	if !strings.Contains(stored, "pwd#") {
		t.Error("the records were not among what was searched")
	}
}

type poster func(path string, request any) harness.Reply

func showTokens(t *testing.T, seen secrets, post poster) {
	code := harness.OK[wire.Token](t, post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "alice", Digits: new(10)}))
	post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "alice", Value: seen.note("a mistyped code", code.Value[1:]+"77")}).Want(t, problem.Mismatch)
	post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "alice", Value: seen.note("a code", code.Value)}).Want(t, harness.Success)

	token := harness.OK[wire.Token](t, post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "bob", Kind: new(wire.KindRotating)}))
	rotated := harness.OK[wire.TokenVerified](t, post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "bob", Value: seen.note("a token", token.Value), Rotate: true}))
	seen.note("a token", rotated.Next.Value)
}

func showAuthenticators(t *testing.T, seen secrets, post poster) {
	seen.note("a new authenticator's secret", harness.OK[wire.Enrollment](t, post("/v1/authenticators/enroll", wire.EnrollRequest{Subject: "alice"})).Secret)
	imported := base32.StdEncoding.EncodeToString([]byte(seen.note("an authenticator's key", "twenty secret bytes!")))
	post("/v1/authenticators/import", wire.ImportAuthenticatorRequest{Subject: "alice", Secret: new(seen.note("an authenticator's secret", imported))}).Want(t, harness.Success)
	codes := harness.OK[wire.RecoveryCodes](t, post("/v1/authenticators/recovery-codes", `{"subject": "alice"}`)).Codes
	for _, code := range codes {
		seen.note("a recovery code", strings.ReplaceAll(seen.note("a recovery code", code), "-", ""))
	}
	post("/v1/authenticators/verify", wire.VerifyAuthenticatorRequest{Subject: "alice", Value: codes[0]}).Want(t, harness.Success)
}

func showPasswords(t *testing.T, seen secrets, caller harness.Client, post poster) {
	receiver := harness.NewReceiver(t)
	seen.note("a target's secret", strings.TrimPrefix(receiver.Secret, "whsec_"))
	targets := []string{caller.AddTarget(t, receiver.Target())}
	first, second := seen.password("the first password"), seen.password("the second password")
	caller.AwaitTask(t, harness.OK[wire.Changed](t, post("/v1/passwords/reset", wire.ResetRequest{UserID: "alice", NewPassword: first, Targets: targets})).Task.TaskID)
	receiver.Always(http.StatusBadRequest)
	caller.AwaitTask(t, harness.OK[wire.Changed](t, post("/v1/passwords/change", wire.ChangeRequest{UserID: "alice", OldPassword: first, NewPassword: second})).Task.TaskID)
	for _, message := range receiver.Await(t, 2) {
		hash := message.Delta.NewHash
		seen.note("a hash", hash[strings.LastIndex(hash, "$")+1:])
	}
	post("/v1/passwords/verify", wire.VerifyPasswordRequest{UserID: "alice", Password: second}).Want(t, harness.Success)
	post("/v1/passwords/verify", wire.VerifyPasswordRequest{UserID: "alice", Password: seen.password("the secnod password")}).Want(t, problem.Mismatch)
	post("/v1/passwords/reset", `{"userId": "alice", "newPassword": "`+seen.password("in a broken request")+`"`).Want(t, problem.InvalidRequest)

	link := seen.note("a link", harness.OK[wire.Token](t, post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "carol", Kind: new(wire.KindLink)})).Value)
	post("/v1/passwords/recover", wire.RecoverRequest{
		UserID: "carol", Purpose: wire.DefaultPurpose, Value: link, NewPassword: seen.password("a recovered password"), IfVersion: new(int64(0)),
	}).Want(t, harness.Success)

	fastHash := func(password string) string {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(seen.password(password))))
	}
	post("/v1/passwords/import", wire.ImportPasswordRequest{UserID: "bob", Hash: fastHash("an imported password")}).Want(t, harness.Success)
	post("/v1/passwords/import-batch", wire.ImportPasswordsRequest{Users: []wire.ImportPasswordRequest{
		{UserID: "bea", Hash: fastHash("imported in a batch")}, {UserID: "ben", Hash: seen.password("in the place of a hash")},
	}}).Want(t, harness.Success)
	source := harness.OK[wire.Source](t, caller.Put("/v1/sources/terminal", wire.SourceRequest{Users: []string{"*"}}))
	seen.note("a source's secret", strings.TrimPrefix(source.Secret, "whsec_"))
	delta := wire.Delta{UserID: "bob", OldHash: new(fastHash("an imported password")), NewHash: fastHash("set on a terminal"), Timestamp: time.Now().Unix(), Operator: "user"}
	caller.SendDelta(t, source, "first", delta).Want(t, harness.Success)
	delta.OldHash, delta.NewHash = new(fastHash("never the password")), fastHash("refused from a terminal")
	caller.SendDelta(t, source, "second", delta).Want(t, problem.OldHashMismatch)
}

// showCatchUps leaves verifiers waiting for a peer that refuses them: some from a login, and some from another peer.
func showCatchUps(t *testing.T, seen secrets, caller harness.Client, post poster) {
	receiver := harness.NewReceiver(t)
	receiver.Always(http.StatusBadRequest)
	standby := receiver.Target()
	standby.Everyone, standby.Accounts, standby.Peer = true, []string{"dave", "erin"}, true
	standby.Verifiers = []string{string(verifier.RedisSHA256), string(verifier.SCRAMSHA256), string(verifier.LDAPSSHA)}
	password := seen.password("shown at a login")
	post("/v1/passwords/import", wire.ImportPasswordRequest{UserID: "dave", Hash: sha256Hash(password)}).Want(t, harness.Success)
	caller.AddTarget(t, standby)
	post("/v1/passwords/verify", wire.VerifyPasswordRequest{UserID: "dave", Password: password}).Want(t, harness.Success)

	password = seen.password("set on a peer")
	delta := wire.Delta{UserID: "erin", OldHash: new(""), NewHash: sha256Hash(password), Timestamp: time.Now().Unix(), Operator: "user", Verifiers: map[string]string{}}
	for _, format := range standby.Verifiers {
		derived, err := verifier.Derive(verifier.Format(format), password)
		require.NoError(t, err)
		delta.Verifiers[format] = derived.Value
	}
	source := harness.OK[wire.Source](t, caller.Put("/v1/sources/peer", wire.SourceRequest{Users: []string{"erin"}, Peer: true}))
	caller.SendDelta(t, source, "first", delta).Want(t, harness.Success)
	delta.Verifiers[string(verifier.SCRAMSHA256)] = seen.password("in the place of a verifier")
	seen.wantAbsent(t, "a refusal", string(caller.SendDelta(t, source, "second", delta).Want(t, problem.InvalidRequest).Body))

	for _, message := range receiver.Await(t, 2) {
		wantTask(t, caller, *passwordStatus(t, caller, message.Delta.UserID).Task, "rejected")
		require.Len(t, message.Delta.Verifiers, len(standby.Verifiers))
		for _, value := range message.Delta.Verifiers {
			seen.note("a verifier", value[len(value)-24:])
		}
		require.NotContains(t, string(message.Body), "shown at a login")
	}
}
