/* A `python` whose interpreter is in libpython. It needs no headers, so it serves any version. */
int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
	return Py_BytesMain(argc, argv);
}
