package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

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

func TestARefusedBackupOrRestoreIsNoFault(t *testing.T) {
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
