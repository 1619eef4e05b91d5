package console

import (
	"strconv"
	"strings"
	"time"

	"sluice/app/api"
	"sluice/handlers/scoring/lists"
)

type listsPage struct {
	*pageRequest
	api.Page[lists.Entry]
	Fields []entity
}

// Unconfirmed reports whether the posted entry was refused only because it was not confirmed.
func (p listsPage) Unconfirmed() bool {
	return p.refusal != nil && strings.HasSuffix(p.refusal.Detail, askToConfirm)
}

const askToConfirm = "; if you mean it, tick the box and add it again"

func loadLists(v *pageRequest) any {
	p := listsPage{pageRequest: v}
	for _, field := range lists.Fields {
		p.Fields = append(p.Fields, entity{Field: field})
	}
	if v.Query("value") == "" || v.Query("field") != "" {
		p.Page = list[lists.Entry](v, "/lists", "list", "field", "value")
		return p
	}
	// The API looks a value up in one field at a time.
	for _, field := range lists.Fields {
		query := v.filters("list", "value")
		query.Set("field", field)
		found, _ := try[api.Page[lists.Entry]](v, "/lists", query)
		p.Items = append(p.Items, found.Items...)
	}
	return p
}

func changeList(v *pageRequest) (redirect, error) {
	if v.Form("do") == "filter" {
		return filter(v)
	}
	key := lists.Key{Field: v.Form("field"), Value: v.Form("value")}
	name := entity(key).Name()
	if v.Form("do") == "remove" {
		key.Value = v.exact("entry")
		err := changeEntries(v, "/lists/remove", api.ListKeys{Entries: []lists.Key{key}})
		return redirect{v.With(), "The " + name + " is off its list."}, err
	}
	entry := lists.Entry{List: lists.List(v.Form("list")), Key: key, Note: strings.TrimSpace(v.Form("note")), Confirm: v.Form("confirm") != ""}
	if v.Form("days") != "" {
		days, err := strconv.ParseUint(v.Form("days"), 10, 16)
		if err != nil || days == 0 {
			return redirect{}, invalid("the days must be a whole number from 1 to 65,535")
		}
		entry.ExpiresAt = new(time.Now().AddDate(0, 0, int(days)))
	}
	return redirect{v.With(), "The " + name + " is on the " + v.Form("list") + " list."}, addEntry(v, entry)
}

func addEntry(v *pageRequest, entry lists.Entry) error {
	return changeEntries(v, "/lists", api.ListEntries{Entries: []lists.Entry{entry}})
}

func changeEntries(v *pageRequest, path string, body any) error {
	var changed lists.Changed
	err := v.post(path, body, &changed)
	if len(changed.Refused) > 0 {
		return invalid(strings.Replace(changed.Refused[0].Error, lists.HowToConfirm, askToConfirm, 1))
	}
	return err
}
