# One item of each list, with only its required keys. What loading adds is the manual's defaults.
state_dir: state
clients: [{name: agent}]
sandboxes: [{name: box, docker: {container: box}}]
templates: [{name: go, image: golang}]
notify: [{url: "https://hooks.example"}]
forges:
  - {url: "https://github.com", token_env: TOKEN, repositories: [acme/app], merge: {checks: [test], reviewers: [someone]}}
credentials:
  - {name: api, url: "https://api.example", token_env: TOKEN, url_var: API_URL}
