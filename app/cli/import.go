package cli

import (
	"context"
	"errors"
	"os"

	"sluice/app/internal/importer"
)

// fileFlags say how to read files.
type fileFlags struct {
	Map      map[string]string `help:"The column of each field that has none of its own name." mapsep:"," placeholder:"field=COLUMN,..."`
	Dates    string            `help:"Order of day and month, where a file leaves it open: dmy or mdy." placeholder:"ORDER"`
	Decimal  string            `help:"Decimal mark, where a file leaves it open: point or comma." placeholder:"MARK"`
	Timezone string            `help:"Zone of times that name none, such as Europe/Paris. UTC by default." placeholder:"ZONE"`
}

func (f fileFlags) options(files []string) importer.Options {
	return importer.Options{Files: files, Map: f.Map, Dates: f.Dates, Decimal: f.Decimal, Timezone: f.Timezone, Progress: os.Stderr}
}

// labelledFileFlags are for files that can hold labels.
type labelledFileFlags struct {
	fileFlags
	LabelDelay durationFlag `help:"How long after its order a label without known_at became known, such as 7d." placeholder:"DURATION"`
}

func (f labelledFileFlags) options(files []string) importer.Options {
	opts := f.fileFlags.options(files)
	opts.LabelDelay = f.LabelDelay.value()
	return opts
}

type importCommand struct {
	Files []string `arg:"" name:"file" help:"CSV or JSON Lines, gzipped or not; - is standard input."`
	labelledFileFlags
	Live bool `help:"Send the rows as real orders, not as history."`
	remote
}

func (c *importCommand) Run(ctx context.Context) error {
	opts := c.options(c.Files)
	opts.Live = c.Live
	return c.imported(importer.Run(ctx, c.client(), opts))
}

// imported prints how far an import got, and fails if it refused a row.
func (o output) imported(report importer.Report, err error) error {
	if err == nil || report.Stored+report.AlreadyThere > 0 {
		err = errors.Join(err, o.print(report, report.WriteText))
	}
	if err == nil && report.Refused > 0 {
		return errReported
	}
	return err
}
