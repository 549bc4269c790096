package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/shared/client"
)

// check prints what was seen, and returns an error unless that was expected.
func check[T comparable](what string, got, want T) error {
	if got != want {
		fmt.Printf("   ✗ %s: %v\n", what, got)
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	fmt.Printf("   ✓ %s: %v\n", what, got)
	return nil
}

// outcome is "ok", a refusal's code, or another error's text.
func outcome(err error) string {
	switch {
	case err == nil:
		return "ok"
	case client.Refused(err):
		return string(client.CodeOf(err))
	}
	return err.Error()
}

func tally(outcomes []string) string {
	counts := map[string]int{}
	for _, outcome := range outcomes {
		counts[outcome]++
	}
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
	}
	return strings.Join(parts, ", ")
}

func summary(task client.Task) string {
	status := string(task.Status)
	if task.Reason != "" {
		status += " (" + string(task.Reason) + ")"
	}
	var deliveries []string
	for _, delivery := range task.Deliveries {
		deliveries = append(deliveries, delivery.Target+" "+string(delivery.Status))
	}
	return status + "; " + strings.Join(deliveries, ", ")
}

func attempts(task client.Task) (count int) {
	for _, event := range task.Events {
		if event.Event == "claimed" {
			count++
		}
	}
	return count
}

func showTimeline(task client.Task) {
	for _, event := range task.Events {
		fmt.Printf("       %5.2f s  %-8s → %s\n", event.At.Sub(task.CreatedAt).Seconds(), event.Event, event.To)
	}
}
