package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultPoolSize       = 16
	defaultConnectTimeout = 10 * time.Second
	// With several hosts, a dead one delays every connection to those after it.
	multiHostConnectTimeout = 2 * time.Second
)

var (
	// The parser's own messages quote the URL, and cannot always tell which part is the password.
	errBadURL = errors.New("the PostgreSQL URL is not valid: use postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTIONS, " +
		"percent-encode @ / ? # and % in its parts, and check its options and the files that they name")
	errReadOnly = errors.New("the PostgreSQL server is a standby or read-only, and Lockstep uses only a primary")
)

func postgresConfig(url string) (*pgxpool.Config, error) {
	// A delimiter in the password would move a part of it into the name of the
	// host or the database, which errors do show.
	_, rest, isURL := strings.Cut(url, "://")
	if !isURL || strings.ContainsAny(rest[:max(strings.LastIndex(rest, "@"), 0)], "@/?#") {
		return nil, errBadURL
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errBadURL
	}
	if !strings.Contains(url, "pool_max_conns=") {
		config.MaxConns = defaultPoolSize
	}
	// A ping would hang on a silent connection, where the watchdog cannot end it.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }

	conn := config.ConnConfig
	if slices.ContainsFunc(conn.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.Host != conn.Host || f.Port != conn.Port }) {
		conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, multiHostConnectTimeout)
	}
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, defaultConnectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "lockstep")
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec // A pooler may lose a named statement; see postgresBatch.
	conn.ValidateConnect = requirePrimary
	return config, nil
}

// requirePrimary makes the driver go on to the URL's next host.
func requirePrimary(ctx context.Context, conn *pgconn.PgConn) error {
	err := pgconn.ValidateConnectTargetSessionAttrsReadWrite(ctx, conn)
	if errors.Is(err, pgconn.ErrReadOnlyConnection) {
		return errReadOnly
	}
	return err
}

var (
	// optionSetting finds "-c name=value" and "--name=value" in libpq's options.
	optionSetting = regexp.MustCompile(`(?:^|\s)(?:-c\s*|--)([\w.-]+)=((?:\\.|[^\s\\])*)`)
	optionEscape  = regexp.MustCompile(`\\(.)`)
)

// takeSettings removes the server's settings from a connection's startup
// parameters, where a pooler would refuse or ignore them, and returns them.
func takeSettings(params map[string]string) map[string]string {
	settings := map[string]string{}
	for _, found := range optionSetting.FindAllStringSubmatch(params["options"], -1) {
		settings[strings.ReplaceAll(found[1], "-", "_")] = optionEscape.ReplaceAllString(found[2], "$1")
	}
	// Some providers route a connection by what else is in options.
	if params["options"] = strings.TrimSpace(optionSetting.ReplaceAllString(params["options"], "")); params["options"] == "" {
		delete(params, "options")
	}
	for name, value := range maps.Clone(params) {
		if !slices.Contains([]string{"application_name", "client_encoding", "options"}, name) {
			settings[name] = value
			delete(params, name)
		}
	}
	return settings
}
