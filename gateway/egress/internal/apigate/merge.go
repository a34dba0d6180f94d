package apigate

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/gateway/egress/internal/pulls"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const mergeMutation = "mergePullRequest"

// checkMergeFields refuses a merge unless its fields are strings, and named in allowed. It does
// not drop the others, since the merge would then not be the one that was asked for.
func checkMergeFields(fields object, allowed string) error {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		_, isText := fields[key].(string)
		switch {
		case fields[key] == nil || fields[key] == "":
		case !inList(allowed, key):
			return refuse(ruleWrite, "The field %q is not allowed in a merge, which takes: %s. The forge writes the commit's message "+
				"from the pull request, so leave out --subject, --body and --author-email.", key, allowed)
		case !isText:
			return refuse(ruleUnreadable, "The field %s must be a string.", key)
		}
	}
	return nil
}

func textOf(fields object, key string) string {
	text, _ := fields[key].(string)
	return text
}

// admitRESTMerge hands PUT repos/OWNER/NAME/pulls/NUMBER/merge to the merge check.
func (c *call) admitRESTMerge(repository, number string, fields object) error {
	request := pulls.MergeRequest{Repository: repository, Head: textOf(fields, "sha"), Method: textOf(fields, "merge_method")}
	if request.Number, _ = strconv.Atoi(number); request.Number <= 0 {
		return refuse(ruleUnreadable, "%s is not the number of a pull request.", number)
	}
	c.perform = func(ctx context.Context) (object, error) {
		merged, err := pulls.Merge(ctx, c.guard, c.forge, request)
		return object{"sha": merged.Commit, "merged": true, "message": "Pull Request successfully merged"}, err
	}
	return checkMergeFields(fields, "sha merge_method")
}

// merge returns the document's mergePullRequest field, if that is all that it does.
func (d *document) merge() *ast.Field {
	if set := d.operation.SelectionSet; d.operation.Operation == ast.Mutation && len(set) == 1 {
		if field, ok := set[0].(*ast.Field); ok && field.Name == mergeMutation && len(field.Directives) == 0 {
			return field
		}
	}
	return nil
}

// admitGraphQLMerge hands a mergePullRequest mutation to the merge check.
func (g *gate) admitGraphQLMerge(c *call, d *document, field *ast.Field) error {
	input, _ := d.argument(field, "input").(object)
	if textOf(input, "pullRequestId") == "" {
		return refuse(ruleWrite, "The input of %s must have a pullRequestId, and each key once.", mergeMutation)
	}
	// Find out now whether the answer can be given, not after the merge.
	if _, err := d.selectFrom(mergePayload(input, wire.PullMerged{}), field.SelectionSet); err != nil {
		return err
	}
	c.perform = func(ctx context.Context) (object, error) {
		f, request, err := g.findPullRequest(ctx, textOf(input, "pullRequestId"))
		if err != nil {
			return nil, err
		}
		request.Head, request.Method = textOf(input, "expectedHeadOid"), strings.ToLower(textOf(input, "mergeMethod"))
		merged, err := pulls.Merge(ctx, c.guard, f, request)
		if err != nil {
			return nil, err
		}
		payload, err := d.selectFrom(mergePayload(input, merged), field.SelectionSet)
		return object{"data": object{field.Alias: payload}}, err
	}
	return checkMergeFields(input, "pullRequestId expectedHeadOid mergeMethod clientMutationId")
}

// findPullRequest asks the forge which pull request has a node id.
func (g *gate) findPullRequest(ctx context.Context, id string) (*forge.Forge, pulls.MergeRequest, error) {
	for _, f := range g.forges {
		if found := lookUpNode(ctx, f, id); found.Number > 0 && repositoryName.MatchString(found.repository()) {
			request := pulls.MergeRequest{Repository: found.repository(), Number: found.Number}
			if entry := forge.Find(g.forges, request.Repository); entry != nil {
				return entry, request, nil
			}
			return nil, request, refuseUnlisted(request.Repository)
		}
	}
	return nil, pulls.MergeRequest{}, newError(fault.NotFound, "the forge did not say which pull request has the id %.100q, so nothing was merged", id)
}

// mergePayload is all of a MergePullRequestPayload that the gateway can answer with.
func mergePayload(input object, merged wire.PullMerged) object {
	return object{"__typename": "MergePullRequestPayload", "clientMutationId": input["clientMutationId"], "pullRequest": object{
		"__typename": "PullRequest", "id": input["pullRequestId"], "number": merged.Number, "url": merged.URL,
		"state": "MERGED", "merged": true, "closed": true, "baseRefName": merged.Base, "headRefOid": merged.Head,
		"mergeCommit": object{"__typename": "Commit", "oid": merged.Commit},
	}}
}

// selectFrom returns the fields of node that set selects, under their aliases.
func (d *document) selectFrom(node object, set ast.SelectionSet) (object, error) {
	selected := object{}
	for _, field := range d.fields(set) {
		value, known := node[field.Name]
		if !known || len(selected) == 2*len(node) {
			return nil, refuse(ruleWrite, "The gateway answers a merge itself, and cannot give %s here. Select from: %s.",
				field.Name, strings.Join(slices.Sorted(maps.Keys(node)), " "))
		}
		if inner, ok := value.(object); ok {
			if _, twice := selected[field.Alias]; twice {
				return nil, refuse(ruleUnreadable, "In a merge, select %s only once.", field.Alias)
			}
			var err error
			if value, err = d.selectFrom(inner, field.SelectionSet); err != nil {
				return nil, err
			}
		}
		selected[field.Alias] = value
	}
	return selected, nil
}
