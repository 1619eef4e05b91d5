package cli

import (
	"context"
	"errors"
	"os"

	"sluice/app/importer"
)

// fileFlags say how to read files of orders.
type fileFlags struct {
	Map      map[string]string `help:"The column of each field that has none of its own name." mapsep:"," placeholder:"field=COLUMN,..."`
	Dates    string            `help:"Order of day and month, where a file leaves it open: dmy or mdy." placeholder:"ORDER"`
	Decimal  string            `help:"Decimal mark, where a file leaves it open: point or comma." placeholder:"MARK"`
	Timezone string            `help:"Zone of times that name none, such as Europe/Paris. UTC by default." placeholder:"ZONE"`
}

type importCommand struct {
	Files []string `arg:"" name:"file" help:"CSV or JSON Lines, gzipped or not; - is standard input."`
	fileFlags
	Live bool `help:"Send the rows as real orders, not as history."`
	remote
}

func (c *importCommand) Run(ctx context.Context) error {
	report, err := importer.Run(ctx, c.client(), importer.Options{
		Files: c.Files, Map: c.Map, Live: c.Live, Dates: c.Dates, Decimal: c.Decimal, Timezone: c.Timezone, Progress: os.Stderr,
	})
	if err == nil || report.Stored+report.AlreadyThere > 0 {
		err = errors.Join(err, c.print(report, report.WriteText))
	}
	if err == nil && report.Refused > 0 {
		return errReported
	}
	return err
}
