// Whatever no other rule forbids.

@id("permit_work")
@description("No rule forbids this.")
permit (principal, action, resource);
