"""JARs that Gradle or Maven builds."""
