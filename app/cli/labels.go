package cli

import (
	"context"
	"io"
	"net/http"

	"sluice/app/api"
	"sluice/app/internal/importer"
	"sluice/handlers/feedback"
)

type labelsCommand struct {
	Import labelsImportCommand `cmd:"" help:"Store the labels in files, by order id or by the processor's reference."`
	Set    labelsSetCommand    `cmd:"" help:"Label one order, or correct its label."`
}

type labelsImportCommand struct {
	Files []string `arg:"" name:"file" help:"With the columns id or reference, fraud, and optionally known_at; - is standard input."`
	labelledFileFlags
	AllFraud bool `help:"Every row is a fraud, as in a list of chargebacks."`
	remote
}

func (c *labelsImportCommand) Run(ctx context.Context) error {
	return c.imported(importer.Labels(ctx, c.client(), c.options(c.Files), c.AllFraud))
}

type labelsSetCommand struct {
	ID        string   `arg:""`
	Label     string   `arg:"" enum:"fraud,genuine" help:"fraud or genuine."`
	Reference bool     `help:"The id is the processor's reference."`
	KnownAt   timeFlag `help:"When it became known: a time, a day or a duration ago. Now, unless given." placeholder:"TIME"`
	remote
}

func (c *labelsSetCommand) Run(ctx context.Context) error {
	label := feedback.Label{ID: c.ID, Fraud: c.Label == "fraud", KnownAt: c.KnownAt.at}
	if c.Reference {
		label.ID, label.Reference = "", c.ID
	}
	var result feedback.Labelled
	if err := c.client().Call(ctx, http.MethodPost, "/labels", api.LabelsRequest{Labels: []feedback.Label{label}}, &result); err != nil {
		return err
	}
	return c.print(result, func(w io.Writer) error {
		switch {
		case result.Unmatched > 0:
			return printLine(w, "No stored order matches %s. The label is kept, and counts once its order arrives.", c.ID)
		case result.Unchanged > 0:
			return printLine(w, "%s was already labelled %s.", c.ID, c.Label)
		default:
			return printLine(w, "%s is labelled %s.", c.ID, c.Label)
		}
	})
}
