#include <Python.h>
#include <work.h>

static PyObject* digits(PyObject*, PyObject* argument) {
  const long count = PyLong_AsLong(argument);
  return PyErr_Occurred() ? nullptr : PyLong_FromLong(work_digits(static_cast<int>(count)));
}

static PyMethodDef methods[] = {{"digits", digits, METH_O, nullptr}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_work", nullptr, 0, methods};

PyMODINIT_FUNC PyInit__work() { return PyModule_Create(&definition); }
