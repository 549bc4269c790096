package admin

import (
	"context"
	"net/http"
	"time"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

const maxWaitSeconds = 20

func taskRoutes(s Services) []api.Route {
	return []api.Route{
		listTasksRoute(s),
		getTaskRoute(s),
		named(api.Route{Pattern: "POST /v1/tasks/{taskId}/retry", Summary: "Reopen a failed task"}, "taskId",
			func(ctx context.Context, caller apikey.Caller, id string, request wire.RetryRequest) (wire.Task, error) {
				return s.Delivery.Retry(ctx, caller, id, request)
			}),
		named(api.Route{Pattern: "POST /v1/tasks/{taskId}/cancel", Summary: "Close an open task"}, "taskId",
			func(ctx context.Context, caller apikey.Caller, id string, _ wire.Empty) (wire.Task, error) {
				return s.Delivery.Cancel(ctx, caller, id)
			}),
	}
}

func listTasksRoute(s Services) api.Route {
	route := api.Route{Pattern: "GET /v1/tasks", Summary: "List tasks, newest first", Params: []api.Param{
		{Name: "status", In: "query", Type: "string", Enum: []string{"PENDING", "IN_FLIGHT", "COMMITTED", "FAILED"}},
		{Name: "open", In: "query", Type: "boolean", Doc: "Whether the task can still move."},
		{Name: "target", In: "query", Type: "string", Form: "name", Doc: "A target that the task delivers to."},
		{Name: "limit", In: "query", Type: "integer", Min: 1, Max: 200, Doc: "The most tasks in a page; 50 by default."},
		{Name: "cursor", In: "query", Type: "string", Doc: "From the page before."},
	}}
	return api.Call(route, func(r *http.Request, _ wire.Empty) (wire.TaskList, error) {
		q := &query{values: r.URL.Query()}
		filter := wire.TaskFilter{
			Status: wire.Status(q.text("status")), Open: q.boolean("open"), Target: q.text("target"),
			Limit: q.number("limit"), Cursor: q.text("cursor"),
		}
		if q.err != nil {
			return wire.TaskList{}, q.err
		}
		return s.Delivery.Tasks(r.Context(), filter)
	})
}

func getTaskRoute(s Services) api.Route {
	route := api.Route{
		Pattern: "GET /v1/tasks/{taskId}", Summary: "Show a task", Scopes: []wire.Scope{wire.ScopePasswords, wire.ScopeReset},
		Params: []api.Param{{Name: "wait", In: "query", Type: "integer", Max: maxWaitSeconds, Doc: "Seconds to wait for COMMITTED or FAILED."}},
	}
	return api.Call(route, func(r *http.Request, _ wire.Empty) (wire.Task, error) {
		q := &query{values: r.URL.Query()}
		wait := q.number("wait")
		if q.err != nil {
			return wire.Task{}, q.err
		}
		seconds, err := field.Int("wait", wait, 0, 0, maxWaitSeconds)
		if err != nil {
			return wire.Task{}, err
		}
		return s.Delivery.Task(r.Context(), r.PathValue("taskId"), time.Duration(seconds)*time.Second)
	})
}
