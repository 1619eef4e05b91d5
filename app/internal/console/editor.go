package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"sluice/app/api"
	"sluice/app/internal/backtest"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/state"
)

type editorPage struct {
	*pageRequest
	Source   string
	Live     state.Version
	Versions []state.Version
	Summary  rules.Summary
	Mistakes rules.Errors
	// Result follows a backtest. Confirming and Diff come before an apply.
	Result     *evaluation
	Confirming bool
	Diff       []diffLine
}

func loadEditor(v *pageRequest) any {
	p := &editorPage{pageRequest: v, Source: v.Form("source"), Versions: get[api.Page[state.Version]](v, "/rules", nil).Items}
	p.Live, _ = readRules(v, "live")
	if v.r.Method != http.MethodPost {
		p.draft()
	}
	if v.err != nil {
		return nil
	}
	err := v.post("/rules/check", api.RulesRequest{Source: p.Source}, &p.Summary)
	switch do := v.Form("do"); {
	case err != nil:
	case do == "backtest":
		err = p.backtest()
	case do == "confirm" || do == "apply":
		p.Confirming, p.Diff = true, diff(v, p.Live.Source, p.Source)
	}
	if v.refusal != nil && v.refusal.Mistakes != nil {
		err = v.refusal // such as a signal that this program lacks, which only an apply finds
	}
	// A failure shows above the editor, as the error page would lose the draft.
	if err != nil {
		problem := problemOf(err)
		p.Mistakes = problem.Mistakes
		if p.Mistakes == nil {
			v.Notice = notice{Text: problem.Detail, Bad: true}
		}
	}
	return p
}

// draft starts from a version, with one rule put in shadow or taken out if the address asks.
func (p *editorPage) draft() {
	from, _ := readRules(p.pageRequest, cmp.Or(p.Query("version"), "live"))
	p.Source = from.Source
	name, shadow := cmp.Or(p.Query("shadow"), p.Query("enforce")), p.Query("shadow") != ""
	if name == "" || p.err != nil {
		return
	}
	edited, err := rules.WithShadow([]byte(p.Source), name, shadow)
	if err != nil {
		p.Notice = notice{Text: err.Error(), Bad: true}
		return
	}
	p.Source = string(edited)
	p.Confirming, p.Diff = true, diff(p.pageRequest, p.Live.Source, p.Source)
}

func (p *editorPage) backtest() (err error) {
	var request api.BacktestRequest
	request.From, request.To, err = days(p.Form("from"), p.Form("to"))
	if err != nil {
		return err
	}
	request.Source = p.Source
	against := p.Form("against")
	if against != "" {
		var other state.Version
		if err := p.read("/rules/"+url.PathEscape(against), &other); err != nil {
			return err
		}
		request.Against = other.Source
	}
	var result backtest.Evaluation
	if err := p.post("/rules/backtest", request, &result); err != nil {
		return err
	}
	p.Result = newEvaluation(&result, "version "+against)
	p.Result.Linked = true
	return nil
}

func applyRules(v *pageRequest) (redirect, error) {
	if v.Form("do") != "apply" {
		return redirect{}, nil
	}
	var live state.Version
	if err := v.read("/rules/live", &live); err != nil {
		return redirect{}, err
	}
	if v.Form("over") != strconv.FormatInt(live.Version, 10) {
		detail := fmt.Sprintf("version %d went live meanwhile, so nothing was applied; look at the changes again", live.Version)
		return redirect{}, refusal(http.StatusConflict, detail)
	}
	err := v.post("/rules", api.RulesRequest{Source: v.Form("source")}, &live)
	return redirect{"/console/rules", fmt.Sprintf("Version %d is live.", live.Version)}, err
}
