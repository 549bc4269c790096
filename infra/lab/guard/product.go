package guard

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/infra/lab/history"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/token"
)

// product is the service that answers Lockstep's token routes.
type product struct {
	service token.Service
	grace   time.Duration
}

func (p product) Refresh(ctx context.Context) (Issued, error) {
	made, err := p.service.Refresh(ctx, apikey.Caller{}, wire.RefreshRequest{
		Subject: tokenCell, Kind: new(wire.KindRotating), GraceSeconds: new(int(p.grace / time.Second)),
	})
	return Issued{Version: made.Version, Value: made.Value}, err
}

func (p product) Verify(ctx context.Context, value string) (history.Outcome, error) {
	return p.show(ctx, tokenCell, value)
}

func (p product) IssueCode(ctx context.Context, number int64) (string, error) {
	made, err := p.service.Refresh(ctx, apikey.Caller{}, wire.RefreshRequest{Subject: codeCell(number)})
	return made.Value, err
}

func (p product) Spend(ctx context.Context, number int64, code string) (history.Outcome, error) {
	return p.show(ctx, codeCell(number), code)
}

func (p product) show(ctx context.Context, subject, value string) (history.Outcome, error) {
	_, err := p.service.Verify(ctx, apikey.Caller{}, wire.VerifyTokenRequest{Subject: subject, Value: value})
	switch problem.CodeOf(err) {
	case "":
		return history.OK, nil
	case problem.Unavailable:
		return history.Unanswered, err
	case problem.NotIssued:
		return history.Empty, nil
	default:
		return history.Refused, nil
	}
}
