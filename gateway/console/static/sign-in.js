// A browser sends the cookie to every port of a host, and an agent's web server may be on one of them.
// So every form also needs a key. It is sent once, at sign-in, and kept where only this origin can read it.

const keyName = "sign_in_key";

const signedIn = document.getElementById("signed-in");
if (signedIn) {
  localStorage.setItem(keyName, signedIn.dataset.key);
  location.replace(signedIn.querySelector("a").href);
}

document.addEventListener("formdata", (event) => {
  if (event.target.method === "post") event.formData.set(keyName, localStorage.getItem(keyName) ?? "");
});

// A link from `sandgate console` has its code in the fragment.
function useLink() {
  const form = document.getElementById("sign-in");
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!form || !code) return;
  history.replaceState(null, "", location.pathname + location.search);
  form.elements.code.value = code;
  form.submit();
  form.elements.code.value = "";
}
addEventListener("hashchange", useLink);
useLink();
