/* Preloaded into PHP: a library's own thread, which burns CPU time and runs no PHP code. */
#include <pthread.h>
#include <stddef.h>

static void *burn(void *unused)
{
	for (volatile unsigned long turns = 0;; turns++)
		;
	return unused;
}

__attribute__((constructor)) static void start(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, burn, NULL);
}
