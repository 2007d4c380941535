/* threads SCRIPT: embeds a thread-safe PHP, and once it has read a line runs the script on two
 * threads, each inside a function with its own name. */
#include <pthread.h>
#include <stdio.h>

int php_embed_init(int argc, char **argv);
void *ts_resource_ex(int id, void *thread);
int php_request_startup(void);
int zend_eval_string(const char *code, void *result, const char *name);

static const char *script;

static void *serve(void *name)
{
	char code[4096];

	snprintf(code, sizeof(code), "function %s() { require '%s'; } %s();", (char *)name, script,
		 (char *)name);
	ts_resource_ex(0, NULL);
	php_request_startup();
	zend_eval_string(code, NULL, "thread");
	return NULL;
}

int main(int argc, char **argv)
{
	char *names[] = { "left", "right" };
	pthread_t threads[2];

	script = argv[argc - 1];
	php_embed_init(1, argv);
	puts("ready");
	fflush(stdout);
	getchar();
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, serve, names[i]);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	getchar();
	return 0;
}
