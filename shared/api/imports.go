package api

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// BindImports is Bind for a batch of imports. Before the call's own audit line it writes
// one for each user, even after a fault, which may have imported them.
func BindImports(
	r route.Route[wire.ImportPasswordsRequest, wire.PasswordsImported],
	handle func(context.Context, apikey.Caller, wire.ImportPasswordsRequest) (wire.PasswordsImported, error),
) Binding {
	return Binding{route: r.Spec, handle: func(s Server, c *call) (any, error) {
		var request wire.ImportPasswordsRequest
		if err := decodeBody(c.body, &request); err != nil {
			return nil, err
		}
		if err := field.Check(&request); err != nil {
			return nil, err // A batch that is too long gets no lines, or one call could flood the log.
		}
		answer, err := handle(c.request.Context(), c.caller, request)
		for i, user := range request.Users {
			code := problem.CodeOf(err)
			if err == nil {
				code = answer.Results[i].Code
			}
			s.reportImport(r.Spec, c, user.UserID, code)
		}
		return answer, err
	}}
}

// reportImport gives a user the status and the outcome that an import of its own would have had.
func (s Server) reportImport(spec route.Spec, c *call, userID string, code problem.Code) {
	attrs := append(make([]slog.Attr, 0, 9),
		slog.String("requestId", c.id), slog.String("route", spec.Pattern),
		slog.Int("status", cmp.Or(statuses[code], route.ImportPassword.Status)), slog.String("outcome", cmp.Or(string(code), "ok")),
		slog.String("address", address(c.request)), slog.String("key", c.caller.Name),
		slog.String("about", field.Clip(userID, 256)), slog.String("operator", wire.DefaultOperator))
	if c.caller.Idempotency.WasReplayed() {
		attrs = append(attrs, slog.Bool("replayed", true))
	}
	s.Log.LogAttrs(c.request.Context(), slog.LevelInfo, "audit", attrs...)
}
