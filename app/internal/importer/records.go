package importer

import (
	"context"

	"sluice/app/client"
	"sluice/app/internal/importer/table"
)

// recordsPerCall is the most that the routes for labels and lists take.
const recordsPerCall = 10_000

// records imports files whose rows are stored as they come, in file order.
type records[T any] struct {
	// read turns a row's values into a record. An error refuses the row.
	read func(values map[string]table.Value) (T, error)
	// send stores some records of one file, and counts them in the run's report.
	send func(ctx context.Context, r *run, file string, lines []int, batch []T) error
}

func (rs records[T]) run(ctx context.Context, c client.Client, opts Options, files []file) (Report, error) {
	var report Report
	rows := 0
	for i := range files {
		report.open(&files[i])
		rows += files[i].Len()
	}
	r := newRun(c, opts, &report, rows)
	defer r.progress.Clear()
	var err error
	for i := 0; i < len(files) && err == nil; i++ {
		err = rs.sendFile(ctx, r, &files[i])
	}
	report.sort()
	return report, err
}

func (rs records[T]) sendFile(ctx context.Context, r *run, f *file) error {
	var batch []T
	var lines []int
	size, values := 0, map[string]table.Value{}
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		err := rs.send(ctx, r, f.Name, lines, batch)
		r.progress.Add(len(batch))
		batch, lines, size = batch[:0], lines[:0], 0
		return err
	}
	for row := range f.Rows() {
		if causes := f.values(row, values); len(causes) > 0 {
			r.report.Refuse(f.Name, row.Line, causes...)
			continue
		}
		record, err := rs.read(values)
		if err != nil {
			r.report.Refuse(f.Name, row.Line, err.Error())
			continue
		}
		batch, lines = append(batch, record), append(lines, row.Line)
		for _, v := range values {
			size += len(v.Text)
		}
		if len(batch) == recordsPerCall || size >= batchBytes {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}
