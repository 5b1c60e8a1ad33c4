/* The native half of Scenes.java. It declares what it needs of JNI, to build with no JDK's headers.
 */
#include "../target.h"

/* A JNIEnv points to a table of functions, whose order the JNI specification fixes. */
using Env = void ***;
enum { GET_STATIC_METHOD_ID = 113, CALL_STATIC_VOID_METHOD = 141 };

namespace codec
{
SITE void make_table(int size)
{
	static char *volatile table;

	table = new char[size];
	use(table);
}
} // namespace codec

extern "C" void Java_Scenes_leak(Env env, void *type, int size)
{
	if (size)
		codec::make_table(size);
	use(nullptr);
}

extern "C" void Java_Scenes_churn(Env env, void *type)
{
	free(use(malloc(64)));
}

extern "C" void Java_Scenes_stay(Env env, void *type, int pairs)
{
	while (pairs--)
		free(use(malloc(444)));
}

extern "C" void Java_Scenes_callBack(Env env, void *type, int depth)
{
	auto find = reinterpret_cast<void *(*)(Env, void *, const char *, const char *)>(
		(*env)[GET_STATIC_METHOD_ID]);
	auto call = reinterpret_cast<void (*)(Env, void *, void *, ...)>(
		(*env)[CALL_STATIC_VOID_METHOD]);

	call(env, type, find(env, type, "calledBack", "(I)V"), depth);
	use(nullptr);
}
