#include "capture/sdk.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
struct sdk *sdk_open(struct names *names, struct probes *probes, const struct request *request)
{
	return NULL;
}
void sdk_close(struct sdk *sdk)
{
}
void sdk_names_record(struct sdk *sdk, const void *record, size_t size)
{
}
bool sdk_is_waiting(struct sdk *sdk)
{
	return false;
}
bool sdk_greet(struct sdk *sdk)
{
	return false;
}
void sdk_square_up(struct sdk *sdk, struct recording *rec, bool last)
{
}
double sdk_ns_per_tick(const struct sdk *sdk)
{
	return 1;
}
