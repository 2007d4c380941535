/* A C extension for each VM, picked by -DFOR_VM: relay() calls the guest back, and burn() takes
 * time in C. It declares the little that it uses, so that one file serves every release. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define BURN_STEPS 600000

static volatile uint64_t sink;

__attribute__((noinline)) void relay_burn(void)
{
	/* An even pace could fall into step with the sampler. */
	for (long i = random() % BURN_STEPS; i; i--)
		sink += i;
}

/* Frames of two kinds lie between the guest's: one of a fixed size, and one that is not. */
__attribute__((noinline)) void relay_inner(void (*callback)(void *), void *context, size_t size)
{
	volatile char room[size];

	room[0] = 0;
	callback(context);
	sink += room[0];
}

__attribute__((noinline)) void relay_outer(void (*callback)(void *), void *context)
{
	relay_inner(callback, context, 1 + sink % 100);
	sink++;
}

#if defined(FOR_RUBY)
void rb_define_global_function(const char *name, uintptr_t (*function)(uintptr_t), int arguments);
uintptr_t rb_yield(uintptr_t value);

static void call_block(void *self)
{
	rb_yield((uintptr_t)self);
}

static uintptr_t relay(uintptr_t self)
{
	relay_outer(call_block, (void *)self);
	return self;
}

static uintptr_t burn(uintptr_t self)
{
	relay_burn();
	return self;
}

void Init_relay(void)
{
	rb_define_global_function("relay", relay, 0);
	rb_define_global_function("burn", burn, 0);
}

#elif defined(FOR_LUA)
void lua_call(void *state, int arguments, int results) __attribute__((weak));
void lua_callk(void *state, int arguments, int results, intptr_t, void *) __attribute__((weak));

static void call_argument(void *state)
{
	if (lua_callk)
		lua_callk(state, 0, 0, 0, NULL);
	else
		lua_call(state, 0, 0);
}

int relay(void *state)
{
	relay_outer(call_argument, state);
	return 0;
}

int burn(void)
{
	relay_burn();
	return 0;
}

#elif defined(FOR_NODE)
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **self, void **);
int napi_call_function(void *env, void *self, void *function, size_t count, void **, void **result);
int napi_create_function(void *env, const char *name, size_t length, void *(*)(void *, void *),
			 void *data, void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);

static void call_argument(void *context)
{
	void **call = context, *function, *self, *result;
	size_t count = 1;

	napi_get_cb_info(call[0], call[1], &count, &function, &self, NULL);
	napi_call_function(call[0], self, function, 0, NULL, &result);
}

static void *relay(void *env, void *info)
{
	relay_outer(call_argument, (void *[]){ env, info });
	return NULL;
}

static void *burn(void *env __attribute__((unused)), void *info __attribute__((unused)))
{
	relay_burn();
	return NULL;
}

void *napi_register_module_v1(void *env, void *exports)
{
	void *function;

	napi_create_function(env, "relay", SIZE_MAX, relay, NULL, &function);
	napi_set_named_property(env, exports, "relay", function);
	napi_create_function(env, "burn", SIZE_MAX, burn, NULL, &function);
	napi_set_named_property(env, exports, "burn", function);
	return exports;
}

#elif defined(FOR_JAVA)
#include <jni.h>

static void call_method(void *context)
{
	JNIEnv *env = ((void **)context)[0];
	jclass class = ((void **)context)[1];

	(*env)->CallStaticVoidMethod(env, class,
				     (*env)->GetStaticMethodID(env, class, "callback", "()V"));
}

void Java_Whole_relay(JNIEnv *env, jclass class)
{
	relay_outer(call_method, (void *[]){ env, class });
}

void Java_Whole_burn(void)
{
	relay_burn();
}
#endif
