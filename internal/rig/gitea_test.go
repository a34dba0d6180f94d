package rig

import (
	"net/http"
	"testing"
)

func TestGiteaKeepsAccountsApart(t *testing.T) {
	t.Parallel()
	g := SharedGitea(t)
	owner, writer, stranger := g.NewAccount(t, "owner"), g.NewAccount(t, "writer"), g.NewAccount(t, "stranger")
	repository := owner.NewRepository(t, "app", writer)
	var main struct {
		UserCanPush bool `json:"user_can_push"`
	}
	if writer.API(t, "GET /repos/"+repository+"/branches/main", "", &main); !main.UserCanPush {
		t.Error("the writer cannot push")
	}
	if status, answer := stranger.Try(t, "GET /repos/"+repository, ""); status != http.StatusNotFound {
		t.Errorf("a stranger got %d %s", status, answer)
	}
}
