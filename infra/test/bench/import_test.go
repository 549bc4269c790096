package bench

import (
	"bytes"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

var (
	importUsers  = flag.Int("import-users", 100_000, "users in the imported file")
	importRounds = flag.Int("import-rounds", 3, "imports by each release")
)

// importTrial is one file imported twice into a new folder. Its peaks are in MiB.
type importTrial struct{ rate, rateAgain, commandPeak, serverPeak float64 }

func BenchmarkImport(b *testing.B) {
	file := usersFile(b)
	binaries := []string{harness.Binary(b), release1Binary(b)}
	// A turn is too long for alternate's rounds, and needs no warming up.
	got := make([][]importTrial, len(binaries))
	for round := range *importRounds {
		for i := range binaries {
			who := (round + i) % len(binaries)
			got[who] = append(got[who], importTwice(b, binaries[who], file))
		}
	}
	compare := func(title string, of func(importTrial) float64) series {
		heading(b, title)
		show("Lockstep", figure(got[0], of))
		show("release 1", figure(got[1], of))
		return figure(got[0], of).over(figure(got[1], of))
	}
	const ratio = "Lockstep / release 1"
	showAtLeast(ratio, compare(fmt.Sprintf("Users imported a second, of %d into SQLite", *importUsers), func(t importTrial) float64 { return t.rate }), 3)
	show(ratio, compare("Rows a second of the same file again", func(t importTrial) float64 { return t.rateAgain }))
	compare("Peak memory of the command, MiB", func(t importTrial) float64 { return t.commandPeak })
	compare("Peak memory of the server, MiB", func(t importTrial) float64 { return t.serverPeak })
}

func importedPassword(i int) string { return fmt.Sprint("password-", i) }

func usersFile(b *testing.B) string {
	content := bytes.NewBufferString("userId,hash\n")
	for i := range *importUsers {
		salt := rand.Text()[:8]
		sum := sha1.Sum([]byte(importedPassword(i) + salt))
		fmt.Fprintf(content, "user%d,{SSHA}%s\n", i, base64.StdEncoding.EncodeToString(append(sum[:], salt...)))
	}
	path := filepath.Join(b.TempDir(), "users.csv")
	require.NoError(b, os.WriteFile(path, content.Bytes(), 0o600))
	return path
}

// importTwice uses a binary as both the command and the server.
func importTwice(b *testing.B, binary, file string) (trial importTrial) {
	node := harness.Launch(b, harness.Config{Binary: binary}).Await(b)
	run := func(imported, existing int) (rate float64) {
		command := exec.CommandContext(b.Context(), binary, "import", "passwords", file, "--url", node.URL)
		command.Env = []string{"LOCKSTEP_API_KEY=" + node.Key}
		var output bytes.Buffer
		command.Stdout, command.Stderr = &output, &output
		began := time.Now()
		require.NoError(b, command.Start())
		peak := make(chan float64, 1)
		go func() { peak <- lastPeak(command.Process.Pid) }()
		err := command.Wait()
		rate = float64(*importUsers) / time.Since(began).Seconds()
		require.NoError(b, err, output.String())
		require.Regexp(b, fmt.Sprintf("(?m)^%d imported, %d already there, 0 bad", imported, existing), output.String())
		trial.commandPeak = max(trial.commandPeak, <-peak)
		return rate
	}
	trial.rate = run(*importUsers, 0)
	trial.rateAgain = run(0, *importUsers)
	trial.serverPeak = mebibytes(b, node, "VmHWM") // Before the logins, whose hashing takes memory.

	const logins = 20
	for n := range logins {
		i := n * (*importUsers - 1) / (logins - 1)
		node.Post("/v1/passwords/verify", wire.VerifyPasswordRequest{UserID: fmt.Sprint("user", i), Password: importedPassword(i)}).Want(b, harness.Success)
	}
	node.Stop(b)
	require.Equal(b, 2**importUsers+logins, strings.Count(node.Log(), `"about":"user`), "audit lines that name a user")
	require.NoError(b, os.RemoveAll(node.Data))
	return trial
}

// lastPeak follows a process's VmHWM until it ends. The Maxrss of its exit would include this process's own peak.
func lastPeak(pid int) (mebibytes float64) {
	for ; ; time.Sleep(20 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes float64
		if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
			return mebibytes
		}
		mebibytes = kibibytes / 1024
	}
}
