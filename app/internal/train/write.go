package train

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"sluice/handlers/scoring/rules"
)

// write edits the file as a tree, which keeps its comments and its spelling of
// numbers. Shadow rules and actions are policy and stay; all other points go.
func (t *Trained) write(source []byte, set *rules.Set) error {
	var document yaml.Node
	if err := yaml.Unmarshal(source, &document); err != nil {
		return DataError("the rules file cannot be rewritten: " + err.Error())
	}
	root := document.Content[0]
	list, names := &yaml.Node{Kind: yaml.SequenceNode}, map[string]bool{}
	var old struct{ Rules []yaml.Node }
	if err := root.Decode(&old); err != nil {
		return DataError("the rules file cannot be rewritten: " + err.Error())
	}
	for i, rule := range set.Rules() {
		replaced := !rule.Shadow && rule.Points != 0
		if replaced {
			t.Replaced = append(t.Replaced, rule.Name)
		}
		if replaced && rule.Action == "" {
			continue
		}
		if replaced {
			put(&old.Rules[i], "points", whole(0))
		}
		list.Content, names[rule.Name] = append(list.Content, &old.Rules[i]), true
	}
	for _, bin := range t.Bins {
		rule := mapping(text("name"), text(freeName(bin.Feature, names)), text("when"), text(bin.When),
			text("points"), whole(bin.Points), text("reason"), text(bin.words))
		rule.LineComment = fmt.Sprintf("%d of %d were frauds", bin.Frauds, bin.Orders)
		list.Content = append(list.Content, rule)
	}
	put(root, "rules", list).HeadComment = fmt.Sprintf(
		"Points fitted by sluice train to %d frauds and %d genuine orders, %s to %s.\nAn ordinary order scores 0, and %d points double the odds of fraud.",
		t.Fraud, t.Genuine, t.First.Format(time.DateOnly), t.Last.Format(time.DateOnly), pointsPerDoubling)
	put(root, "thresholds", mapping(text("review"), whole(t.Thresholds.Review), text("decline"), whole(t.Thresholds.Decline))).HeadComment = fmt.Sprintf(
		"By score, these send %.2f%% of the training orders to review and decline %.2f%%.", 100*t.Thresholds.ReviewRate, 100*t.Thresholds.DeclineRate)
	root.Style = 0
	adopt(root, map[string]bool{})

	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return err
	}
	t.Source = out.String()
	if _, err := rules.Parse([]byte(t.Source)); err != nil {
		return DataError("the scorecard does not fit into this rules file: " + err.Error())
	}
	return nil
}

func freeName(feature string, taken map[string]bool) string {
	for n := 1; ; n++ {
		if name := fmt.Sprintf("%.56s-%d", strings.ReplaceAll(feature, "_", "-"), n); !taken[name] {
			taken[name] = true
			return name
		}
	}
}

// put sets a key of a mapping, and returns the key.
func put(n *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	for i := 0; i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			n.Content[i+1] = value
			return n.Content[i]
		}
	}
	n.Content = append(n.Content, text(key), value)
	return n.Content[len(n.Content)-2]
}

// adopt moves an anchor that was in a dropped rule to its first alias.
func adopt(n *yaml.Node, defined map[string]bool) {
	if n.Kind == yaml.AliasNode && !defined[n.Value] {
		*n = *n.Alias
	}
	if n.Tag == "!!merge" {
		n.Tag = "" // or the encoder spells the tag out
	}
	defined[n.Anchor] = true
	for _, child := range n.Content {
		adopt(child, defined)
	}
}

func text(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: s} }

func whole(n int64) *yaml.Node { return text(strconv.FormatInt(n, 10)) }

func mapping(pairs ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, Content: pairs}
}
