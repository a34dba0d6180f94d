package apigate

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
)

const (
	allowedMutations = `createPullRequest updatePullRequest closePullRequest reopenPullRequest
		markPullRequestReadyForReview convertPullRequestToDraft requestReviews requestReviewsByLogin
		createIssue updateIssue closeIssue reopenIssue updateIssueIssueType
		addSubIssue removeSubIssue reprioritizeSubIssue addBlockedBy removeBlockedBy
		resolveReviewThread unresolveReviewThread addReaction removeReaction
		addComment updateIssueComment addPullRequestReview addPullRequestReviewThreadReply
		addLabelsToLabelable removeLabelsFromLabelable
		addAssigneesToAssignable removeAssigneesFromAssignable replaceActorsForAssignable`
	// subjectKeys are the input keys that hold the id of the node that a mutation changes.
	subjectKeys = "repositoryId pullRequestId issueId subjectId labelableId assignableId pullRequestReviewThreadId threadId id"
	// secretFields hold a credential, or a URL that is one.
	secretFields = "tempCloneToken tarballUrl zipballUrl downloadUrl verificationToken"
)

func (g *gate) admitGraphQL(ctx context.Context, c *call, body []byte) error {
	if c.method != http.MethodPost || len(c.query) > 0 {
		return refuse(ruleUnreadable, "Send GraphQL by POST, in a JSON body, with no query in the URL.")
	}
	d, err := readDocument(body)
	if err != nil {
		return err
	}
	if c.body, err = d.body(); err != nil {
		return err
	}
	if err := g.checkPolicy(c); err != nil {
		return err
	}
	if d.operation.Operation == ast.Subscription {
		return refuse(ruleUnreadable, "Subscriptions are not passed on.")
	}
	if field := d.merge(); field != nil {
		return g.admitGraphQLMerge(c, d, field)
	}
	var node string
	err = d.walk(func(field, parent *ast.Field) error {
		switch {
		case parent == nil && d.operation.Operation == ast.Mutation && field.Name != "__typename":
			if input, _ := d.argument(field, "input").(object); field.Name == "updatePullRequest" && input["baseRefName"] != nil && g.merges() {
				return refuseNewBase()
			}
			subject, err := d.checkMutation(field)
			node = cmp.Or(node, subject)
			return err
		case inList(secretFields, field.Name):
			return refuse(ruleSecret, "The field %s holds a credential, and those do not enter a sandbox. Leave it out.", field.Name)
		case field.Name == "repository" && len(field.Arguments) > 0:
			return g.checkRepository(c, d.repository(field, parent))
		case field.Name == "node" && node == "":
			node, _ = d.argument(field, "id").(string)
		}
		return nil
	})
	if err == nil && c.forge == nil {
		c.forge = g.forgeForNode(ctx, node)
	}
	return err
}

// checkMutation refuses a mutation that is not allowed, or returns the id of the node it changes.
func (d *document) checkMutation(field *ast.Field) (node string, err error) {
	input, ok := d.argument(field, "input").(object)
	_, startsAgent := input["agentAssignment"]
	switch {
	case field.Name == mergeMutation:
		return "", refuse(ruleWrite, "Nothing was done. Send %s as the operation's only field, with no fragment or directive around it.", mergeMutation)
	case !inList(allowedMutations, field.Name):
		return "", refuse(ruleWrite, "The mutation %s is not an allowed write. %s", field.Name, allowedWrites)
	case !ok:
		return "", refuse(ruleUnreadable, "The input of %s must be an object that has each key once.", field.Name)
	case field.Name == "addPullRequestReview" && input["event"] != commentEvent:
		return "", refuseReview()
	case startsAgent:
		return "", refuse(ruleWrite, "agentAssignment starts an agent that pushes by itself. Leave it out.")
	}
	for key := range strings.FieldsSeq(subjectKeys) {
		if id, ok := input[key].(string); ok {
			return id, nil
		}
	}
	return "", nil
}

// repository returns the OWNER/NAME that a repository field selects. An unknown part is empty.
func (d *document) repository(field, parent *ast.Field) string {
	name, _ := d.argument(field, "name").(string)
	owner, _ := d.argument(field, "owner").(string)
	if parent != nil && parent.Name != "relay" { // GitHub's relay field is an alias of the query root
		owner = ""
		if inList("organization user repositoryOwner", parent.Name) {
			owner, _ = d.argument(parent, "login").(string)
		}
	}
	return owner + "/" + name
}

// checkRepository refuses an unlisted repository. A request's first repository selects the token.
func (g *gate) checkRepository(c *call, repository string) error {
	if !repositoryName.MatchString(repository) {
		return refuse(ruleRepository, "Which repository is meant cannot be told. Ask for it as repository(owner: …, name: …).")
	}
	entry := forge.Find(g.forges, repository)
	if entry == nil {
		return refuseUnlisted(repository)
	}
	c.forge = cmp.Or(c.forge, entry)
	return nil
}

const nodeRepositoryQuery = `query SandgateNode($id: ID!) { node(id: $id) {
	... on Repository { nameWithOwner }
	... on RepositoryNode { repository { nameWithOwner } }
	... on PullRequest { number }
	... on PullRequestReviewThread { repository { nameWithOwner } }
} }`

// forgeForNode selects the token for a request that names no repository. It
// returns the forge that lists the node's repository, or else the first forge.
func (g *gate) forgeForNode(ctx context.Context, node string) *forge.Forge {
	if node != "" && len(g.forges) > 1 {
		for _, f := range g.forges {
			if entry := forge.Find(g.forges, lookUpNode(ctx, f, node).repository()); entry != nil {
				return entry
			}
		}
	}
	return g.forges[0]
}

// A foundNode says where a node is. Only a pull request has a Number.
type foundNode struct {
	Number        int
	NameWithOwner string
	Repository    struct{ NameWithOwner string }
}

func (n foundNode) repository() string { return cmp.Or(n.NameWithOwner, n.Repository.NameWithOwner) }

// lookUpNode returns the zero value if f's token cannot see the node.
func lookUpNode(ctx context.Context, f *forge.Forge, node string) foundNode {
	body, err := encode(object{"query": nodeRepositoryQuery, "variables": object{"id": node}})
	if err != nil {
		return foundNode{}
	}
	c := &call{method: http.MethodPost, route: route{"graphql"}, body: body, forge: f}
	response, err := send(ctx, f, c, upstreamURL(f, c), nil)
	if err != nil {
		return foundNode{}
	}
	defer response.Body.Close()
	var answer struct{ Data struct{ Node foundNode } }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxRequest)).Decode(&answer) // on an error the node stays empty
	return answer.Data.Node
}
