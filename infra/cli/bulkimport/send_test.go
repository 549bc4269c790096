package bulkimport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// inBatches is a job whose server judges each user by their line.
func inBatches(file *File[Password], parallel int, judge func(line int) error) Job[Password] {
	return Job[Password]{File: file, Parallel: parallel, Progress: func(int) {}, Sender: PasswordBatches(func(_ context.Context, rows []Password) (results []error) {
		for _, row := range rows {
			line, _ := strconv.Atoi(row.UserID)
			results = append(results, judge(line))
		}
		return results
	})}
}

func TestEachRowOfABatchKeepsItsResultAndItsLine(t *testing.T) {
	var content strings.Builder
	var want, got []int
	for line := 1; line <= 1000; line++ {
		hash := ssha
		if line%100 == 0 {
			hash = "hunter2"
		}
		if line%50 == 0 {
			want = append(want, line)
		}
		fmt.Fprintf(&content, "%d:%s\n", line, hash)
	}
	file, err := ReadPasswords(strings.NewReader(content.String()), Options{Format: Auto})
	require.NoError(t, err)
	job := inBatches(file, 8, func(line int) error {
		switch {
		case line%50 == 0:
			return &client.Error{Code: client.Disabled, Detail: fmt.Sprint("refused ", line)}
		case line%2 == 1:
			return &client.Error{Code: client.Exists}
		}
		return nil
	})
	job.Report = func(bad BadRow) {
		got = append(got, bad.Line)
		require.Equal(t, bad.Line%100 != 0, bad.Cause == fmt.Sprint("refused ", bad.Line), bad)
	}
	tally, err := job.Run(t.Context())
	require.NoError(t, err)
	require.Equal(t, Tally{Imported: 480, Existing: 500, Bad: 20}, tally)
	require.Equal(t, want, got)
}

func TestAStoppedImportSendsNoMoreAndCountsAllThatItImported(t *testing.T) {
	const batchesBefore = 50
	outage, interrupt := errors.New("connection refused"), errors.New("interrupted")
	for _, cause := range []error{outage, interrupt} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			file, written := endless(t, 1_000_000)
			var sent int
			tally, err := inBatches(file, 1, func(int) error {
				if sent++; sent <= batchesBefore*client.MaxImportBatch {
					return nil
				}
				if errors.Is(cause, interrupt) {
					cancel(cause)
				}
				return outage
			}).Run(ctx)
			synctest.Wait()
			require.ErrorIs(t, err, cause)
			require.Equal(t, Tally{Imported: batchesBefore * client.MaxImportBatch}, tally)
			require.Equal(t, (batchesBefore+1)*client.MaxImportBatch, sent)
			require.Less(t, written.Load(), int64(2*passwordStretch))
		})
	}
}

func TestASlowPipeHoldsBackNoRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rows = 3000 // More than are read to tell the format.
		r, w := io.Pipe()
		var sent atomic.Int64
		go func() {
			defer w.Close()
			for line := range rows {
				fmt.Fprintf(w, "%d:%s\n", line, ssha)
			}
			time.Sleep(time.Minute)
			if sent.Load() != rows {
				t.Errorf("%d rows were sent while the pipe was open", sent.Load())
			}
		}()
		file, err := ReadPasswords(r, Options{Format: Auto})
		require.NoError(t, err)
		_, err = inBatches(file, 4, func(int) error { sent.Add(1); return nil }).Run(t.Context())
		require.NoError(t, err)
	})
}

func TestUsersWhoAreSentTogetherHaveCloseKeysInEveryPartitionOfTheList(t *testing.T) {
	rows := make([]Row[Password], 4096)
	for i := range rows {
		rows[i].Request.UserID = strconv.Itoa(i)
	}
	partitions, ranges := map[string]bool{}, map[string]bool{}
	for _, i := range slices.Concat(PasswordBatches(nil).batches(rows)[:12]...) {
		digest := store.Digest(rows[i].Request.UserID)
		partitions[digest[:1]], ranges[digest[:2]] = true, true
	}
	require.Len(t, partitions, 16)
	require.Len(t, ranges, 16)
}
