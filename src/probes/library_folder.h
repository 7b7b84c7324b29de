/* Where the libraries that run inside programs are: in a build folder, or installed. */
#pragma once

/* The real path of the folder, for the caller to free. NULL unless `library` is below it. */
char *library_folder_with(const char *library);
