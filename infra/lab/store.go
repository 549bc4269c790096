package lab

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/lockstep/lockstep/infra/lab/guard"
	"github.com/lockstep/lockstep/infra/server"
)

// Store is an open store to experiment on.
type Store struct {
	guard.Backend
	// Name is the kind of store. It holds no address or secret, so a result can be shared.
	Name  string
	Close func() error
}

var storeNames = map[string]string{
	"postgres": "PostgreSQL", "postgresql": "PostgreSQL", "dynamodb": "DynamoDB", "redis": "Redis", "rediss": "Redis",
}

// ErrUnknownStore does not quote the URL, which may hold a password.
var ErrUnknownStore = errors.New("--store must be postgres://..., dynamodb://TABLE or redis://...; leave it out for SQLite")

// OpenStore opens the store at a URL for a number of workers. Without a URL it
// is SQLite, in a temporary folder that Close removes.
func OpenStore(ctx context.Context, url string, workers int) (Store, error) {
	if url == "" {
		return openTemporary(ctx)
	}
	scheme, _, found := strings.Cut(url, "://")
	switch name := storeNames[scheme]; {
	case name == "" || !found:
		return Store{}, ErrUnknownStore
	case name == "Redis":
		redis, err := guard.DialRedis(ctx, url, workers)
		if err != nil {
			return Store{}, err
		}
		return Store{Backend: redis, Name: name, Close: redis.Close}, nil
	default:
		records, err := server.Location{Store: url}.OpenStore(ctx)
		if err != nil {
			return Store{}, err
		}
		return Store{Backend: guard.Records{Store: records}, Name: name, Close: records.Close}, nil
	}
}

func openTemporary(ctx context.Context) (Store, error) {
	folder, err := os.MkdirTemp("", "lockstep-lab-")
	if err != nil {
		return Store{}, err
	}
	records, err := server.Location{Data: folder}.OpenStore(ctx)
	if err != nil {
		return Store{}, errors.Join(err, os.RemoveAll(folder))
	}
	return Store{
		Backend: guard.Records{Store: records}, Name: "SQLite",
		Close: func() error { return errors.Join(records.Close(), os.RemoveAll(folder)) },
	}, nil
}
