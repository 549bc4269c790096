package bulkimport

import (
	"context"
	"iter"
	"time"
)

// patience is how long a stretch waits to fill up, so that a slow pipe holds back no row that it has given.
const patience = time.Second

// stretches cuts items into runs whose length grows from first up to longest, so that the first
// results come soon. The items are read on a goroutine that ends with them, or with ctx.
func stretches[Item any](ctx context.Context, items iter.Seq[Item], first, longest int) iter.Seq[[]Item] {
	return func(yield func([]Item) bool) {
		read := make(chan Item, longest)
		go func() {
			defer close(read)
			for item := range items {
				select {
				case read <- item:
				case <-ctx.Done():
					return
				}
			}
		}()
		length := first
		for item := range read {
			if !yield(fill([]Item{item}, length, read)) {
				return
			}
			length = min(4*length, longest)
		}
	}
}

func fill[Item any](stretch []Item, length int, read <-chan Item) []Item {
	for late := time.After(patience); len(stretch) < length; {
		select {
		case item, more := <-read:
			if !more {
				return stretch
			}
			stretch = append(stretch, item)
		case <-late:
			return stretch
		}
	}
	return stretch
}
