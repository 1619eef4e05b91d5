package console

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"sluice/app/api"
	"sluice/app/internal/format"
	"sluice/handlers/deadletter"
)

const maxCauses = 20

var letterFilters = []string{"state", "handler", "error"}

type lettersPage struct {
	*pageRequest
	api.Page[deadletter.Letter]
	Causes     []deadletter.Cause
	MoreCauses int
	Confirm    *confirmation
}

// confirmation is a bulk action that waits for a yes. It covers what had failed by Until.
type confirmation struct {
	Action, Until string
	Count         int64
}

func loadLetters(v *pageRequest) any {
	p := lettersPage{pageRequest: v, Page: list[deadletter.Letter](v, "/dead-letters", letterFilters...)}
	causes := get[api.Page[deadletter.Cause]](v, "/dead-letters/causes", v.filters(letterFilters...)).Items
	p.Causes, p.MoreCauses = causes[:min(len(causes), maxCauses)], max(0, len(causes)-maxCauses)
	if action := v.Query("confirm"); action != "" && v.Admin() {
		now := time.Now()
		matched, err := bulk(v, action, now, true)
		v.fail(err)
		p.Confirm = &confirmation{action, now.Format(time.RFC3339Nano), matched.Matched}
	}
	return p
}

var pastTense = map[string]string{"replay": "replayed", "discard": "discarded"}

var errAction = invalid("a dead letter can be replayed or discarded")

func bulk(v *pageRequest, action string, until time.Time, dryRun bool) (reply api.BulkReply, err error) {
	if pastTense[action] == "" {
		return reply, errAction
	}
	filter := deadletter.Filter{State: v.Query("state"), Handler: v.Query("handler"), Error: v.Query("error"), Until: until}
	err = v.post("/dead-letters/"+action, api.Bulk{Filter: filter, DryRun: dryRun}, &reply)
	return reply, err
}

func actOnLetters(v *pageRequest) (redirect, error) {
	action := v.Form("do")
	until, err := time.Parse(time.RFC3339Nano, v.Form("until"))
	if err != nil {
		return redirect{}, invalid("confirm the count first")
	}
	reply, err := bulk(v, action, until, true)
	if err != nil {
		return redirect{}, err
	}
	if strconv.FormatInt(reply.Matched, 10) != v.Form("count") {
		return redirect{}, refusal(http.StatusConflict, "the count has changed, so nothing was done; confirm it again")
	}
	reply, err = bulk(v, action, until, false)
	say := fmt.Sprintf("%s %s.", sentence(pastTense[action]), format.Count(reply.Done, "dead letter"))
	if reply.Skipped > 0 {
		say += format.Sprintf(" Skipped %d that cannot be %s.", reply.Skipped, pastTense[action])
	}
	return redirect{"/console/dead-letters", say}, err
}

type letterPage struct {
	*pageRequest
	*deadletter.Letter
}

func letterPath(v *pageRequest) string { return "/dead-letters/" + url.PathEscape(v.r.PathValue("id")) }

func loadLetter(v *pageRequest) any {
	return letterPage{v, new(get[deadletter.Letter](v, letterPath(v), nil))}
}

// shown is bytes as a page can hold them.
type shown struct {
	Text   string
	Base64 bool
}

// Show gives text as it is, and anything that a browser would change as base64.
func (letterPage) Show(data []byte) shown {
	text := string(data)
	unprintable := func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unprintable) {
		return shown{base64.StdEncoding.EncodeToString(data), true}
	}
	return shown{plainLines(text), false}
}

// Current is what a replay would send.
func (p letterPage) Current() shown {
	if p.Edited != nil {
		return p.Show(p.Edited)
	}
	return p.Show(p.Payload)
}

// Draft is what the editor holds.
func (p letterPage) Draft() string {
	if p.r.PostForm.Has("payload") {
		return p.Form("payload")
	}
	return p.Current().Text
}

func actOnLetter(v *pageRequest) (redirect, error) {
	action, p := v.Form("do"), letterPage{v, &deadletter.Letter{}}
	if pastTense[action] == "" {
		return redirect{}, errAction
	}
	if err := v.read(letterPath(v), p.Letter); err != nil {
		return redirect{}, err
	}
	// A payload that was left alone is not sent, so that its exact bytes are replayed.
	var body any
	if current := p.Current(); action == "replay" && p.Draft() != current.Text {
		edit := api.Edit{Payload: []byte(p.Draft())}
		if current.Base64 {
			var err error
			edit.Payload, err = base64.StdEncoding.DecodeString(p.Draft())
			if err != nil {
				return redirect{}, invalid("this payload is edited as base64: " + err.Error())
			}
		}
		body = edit
	}
	return redirect{v.With(), fmt.Sprintf("Dead letter %d is %s.", p.ID, pastTense[action])}, v.post(letterPath(v)+"/"+action, body, nil)
}
