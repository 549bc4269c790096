package bulkimport

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// caveat is something to know about a row that is good.
type caveat string

const (
	caveatEndsLater caveat = "An expiry date that is still to come is not imported, and Lockstep will not enforce it"
	caveatLockedOut caveat = "A lock from failed logins is not imported"
	caveatAlteredID caveat = "An ID such as NULL, '007 or 1-Mar may have been altered by the export, and is taken as it is written"
)

type caveatCount struct{ rows, firstLine int }

// countCaveats makes a file's Rows count what Caveats reports.
func countCaveats[Request any](f *File[Request]) *File[Request] {
	f.caveats = map[caveat]caveatCount{}
	rows := f.Rows
	f.Rows = func(yield func(Row[Request]) bool) {
		for row := range rows {
			for _, c := range slices.Compact(slices.Sorted(slices.Values(row.caveats))) {
				if count := f.caveats[c]; row.Err == nil {
					f.caveats[c] = caveatCount{count.rows + 1, cmp.Or(count.firstLine, row.Line)}
				}
			}
			if !yield(row) {
				return
			}
		}
	}
	return f
}

// Caveats says what to know about the good rows. Call it after Rows has ended.
func (f *File[Request]) Caveats() (notes []string) {
	for _, c := range slices.Sorted(maps.Keys(f.caveats)) {
		where := fmt.Sprintf("line %d", f.caveats[c].firstLine)
		if others := f.caveats[c].rows - 1; others > 0 {
			where += fmt.Sprintf(" and %d more", others)
		}
		notes = append(notes, fmt.Sprintf("%s: %s.", c, where))
	}
	return notes
}
