package testenv

import (
	"path/filepath"
	"strconv"
	"testing"
)

var sharedRedis Shared[*RedisServer]

// RedisServer is a Redis or Valkey server. Stop is a crash.
type RedisServer struct {
	*Process
	Port int
	// Client is the path of the server's own command-line client.
	Client string
}

// Redis returns the address of a server without a password, which the tests of
// a binary share.
func Redis(t testing.TB) string {
	t.Helper()
	Require(t, "Redis")
	return sharedRedis.Get(t, func(t testing.TB) *RedisServer { return StartRedis(t) }).Address()
}

// StartRedis starts a server for one test, with arguments such as "--appendonly",
// "yes". Without any it saves nothing.
func StartRedis(t testing.TB, args ...string) *RedisServer {
	t.Helper()
	Require(t, "Redis")
	// Valkey has programs by these names too, so Redis's folders come first.
	folders := []string{filepath.Join(Tools(t), "bin"), "/usr/bin"}
	return startRedis(t, Program(t, "redis-server", folders...), Program(t, "redis-cli", folders...), args)
}

// StartValkey is StartRedis for Valkey.
func StartValkey(t testing.TB, args ...string) *RedisServer {
	t.Helper()
	Require(t, "Valkey")
	return startRedis(t, Program(t, "valkey-server"), Program(t, "valkey-cli"), args)
}

// startRedis takes a configuration file if that is the first of args.
func startRedis(t testing.TB, path, client string, args []string) *RedisServer {
	t.Helper()
	server := &RedisServer{Port: FreePort(t), Client: client}
	var all []string
	if len(args) > 0 && filepath.IsAbs(args[0]) {
		all, args = []string{args[0]}, args[1:]
	}
	all = append(all, "--bind", "127.0.0.1", "--port", strconv.Itoa(server.Port), "--save", "")
	server.Process = Start(t, Command{Path: path, Args: append(all, args...), Ready: Listening(server.Port)})
	return server
}

// Address is the server's host:port.
func (s *RedisServer) Address() string { return "127.0.0.1:" + strconv.Itoa(s.Port) }
