package httpapi

// Routes returns "METHOD PATH" for each row of the router's table.
func Routes() (all []string) {
	for _, r := range new(door).routes() {
		all = append(all, r.method+" "+r.path)
	}
	return all
}
