/* The part of jni.h that depends on the operating system, for a target whose own is not in the host's JDK. */
#ifndef SHIPWAY_JNI_MD_H
#define SHIPWAY_JNI_MD_H

#ifdef _WIN32
#define JNIIMPORT __declspec(dllimport)
#define JNICALL __stdcall
#ifndef JNIEXPORT
#define JNIEXPORT __declspec(dllexport)
#endif
#else
#define JNIIMPORT __attribute__((visibility("default")))
#define JNICALL
#ifndef JNIEXPORT
#define JNIEXPORT JNIIMPORT
#endif
#endif

typedef signed char jbyte;
typedef int jint;
#ifdef _LP64
typedef long jlong;
#else
typedef long long jlong;
#endif

#endif
